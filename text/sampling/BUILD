load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "sampling",
    srcs = [
        "blocks.cc",
        "blocks.h",
        "sampler.cc",
        "stop_strings.cc",
    ],
    hdrs = [
        "sampler.h",
        "stop_strings.h",
    ],
    visibility = ["//text:__subpackages__"],
    deps = [
        "//dnn/core",
        "@deps//:highway",
    ],
)

tiercel_test(
    name = "sampling_test",
    srcs = ["sampling_test.cc"],
    deps = [":sampling"],
)
