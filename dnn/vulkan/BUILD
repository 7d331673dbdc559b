load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "algorithms",
    srcs = [
        "algorithms.cc",
        "first_use.cc",
    ],
    hdrs = [
        "algorithms.h",
        "first_use.h",
    ],
    copts = ["-Os"],
    deps = [
        "//dnn/core",
        "//dnn/reference",
        "//dnn/vulkan/attention",
        "//dnn/vulkan/conv",
        "//dnn/vulkan/elementwise",
        "//dnn/vulkan/gemm",
        "//dnn/vulkan/indexing",
        "//dnn/vulkan/recurrent",
        "//dnn/vulkan/reduce",
        "//dnn/vulkan/runtime",
    ],
)

tiercel_runtime_library(
    name = "plugin",
    srcs = ["plugin.cc"],
    visibility = ["//build_rules/release:__pkg__"],
    deps = [
        ":algorithms",
        "//dnn/gpu:plugin",
    ],
)

# It needs a driver, which build_rules/dev/lavapipe.py gives it.
tiercel_test(
    name = "vulkan_test",
    srcs = [
        "algorithms_test.cc",
        "fixture.h",
        "runtime_test.cc",
    ],
    tags = ["manual"],
    deps = [
        ":algorithms",
        "//dnn/testing",
        "//dnn/vulkan/runtime",
    ],
)
