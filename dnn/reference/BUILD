load("//build_rules:defs.bzl", "tiercel_library", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "reference",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "evaluate.*",
            "reference.h",
        ],
    ),
    hdrs = ["reference.h"],
    implementation_deps = [
        "//dnn/core:sequences",
        "//dnn/selection",
    ],
    visibility = ["//visibility:public"],
    deps = ["//dnn/core"],
)

tiercel_library(
    name = "evaluate",
    srcs = ["evaluate.cc"],
    hdrs = ["evaluate.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":reference",
        "//dnn/core",
    ],
)

tiercel_test(
    name = "reference_test",
    srcs = glob(["*_test.cc"]),
    copts = ["-fno-rtti"],
    deps = [
        ":evaluate",
        ":reference",
        "//dnn/testing",
    ],
)
