load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "headers",
    hdrs = glob(["include/tiercel/*"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)

tiercel_runtime_library(
    name = "c_error",
    srcs = ["c_error.cc"],
    hdrs = ["c_error.h"],
    visibility = [
        "//tools/convert:__pkg__",
        "//tools/quantize:__pkg__",
    ],
    deps = [
        ":headers",
        "//dnn/core",
    ],
)

tiercel_runtime_library(
    name = "weight_slabs",
    srcs = ["weight_slabs.cc"],
    hdrs = ["weight_slabs.h"],
    deps = ["//dnn/core"],
)

tiercel_runtime_library(
    name = "runtime",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "c_*.cc",
            "weight_slabs.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "c_*.h",
            "weight_slabs.h",
        ],
    ),
    visibility = ["//test/runtime:__pkg__"],
    deps = [
        ":c_error",
        ":headers",
        ":weight_slabs",
        "//dnn/core",
        "//dnn/core:revisable_replay",
        "//dnn/cpu",
        "//dnn/reference",
        "//serialization/format:header",
        "//serialization/format:mapped_file",
        "//serialization/format:reader",
    ],
)

tiercel_runtime_library(
    name = "c_api",
    srcs = ["c_handles.h"] + glob(
        ["c_api_*.cc"],
        exclude = ["*_test.cc"],
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":c_error",
        ":headers",
        ":runtime",
        "//serialization/format:header",
    ],
)

# Tests that need a model are in //test/runtime, since nothing here may depend on the compiler.
tiercel_test(
    name = "lite_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":runtime",
        ":weight_slabs",
    ],
)
