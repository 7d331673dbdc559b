load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "headers",
    hdrs = glob(["include/tiercel/*"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
    deps = ["//lite:headers"],
)

tiercel_library(
    name = "model_files",
    srcs = ["model_files.cc"],
    hdrs = ["model_files.h"],
    visibility = ["//tools/cli/io:__pkg__"],
    deps = [
        "//serialization/format:atomic_file",
        "//serialization/format:mapped_file",
    ],
)

tiercel_library(
    name = "c_api",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["model_files.*"],
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        ":model_files",
        "//dnn/core",
        "//graph:optimizer",
        "//lite:c_error",
        "//serialization/format:atomic_file",
        "//serialization/format:mapped_file",
        "//serialization/format:writer",
        "//serialization/lowering",
        "//serialization/lowering:survey",
        "//serialization/mge",
        "//serialization/onnx",
        "//tools/quantize",
    ],
)
