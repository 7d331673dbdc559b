load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "core",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "weight_blocks.cc",
        ],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = [
            "weight_blocks.h",
        ],
    ),
    visibility = ["//visibility:public"],
    deps = ["//dnn/platform"],
)

tiercel_runtime_library(
    name = "weight_blocks",
    srcs = ["weight_blocks.cc"],
    hdrs = ["weight_blocks.h"],
    visibility = ["//visibility:public"],
    deps = [":core"],
)

tiercel_test(
    name = "core_test",
    srcs = glob(["*_test.cc"]),
    deps = [":core"],
)
