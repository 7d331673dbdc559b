load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "headers",
    hdrs = glob(["include/tiercel/*"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
    deps = ["//lite:headers"],
)

tiercel_library(
    name = "c_api",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        "//dnn/core",
        "//graph:optimizer",
        "//lite:c_error",
        "//serialization/format:mapped_file",
        "//serialization/format:writer",
        "//serialization/lowering",
        "//serialization/lowering:survey",
        "//serialization/mge",
        "//serialization/onnx",
        "//tools/quantize",
    ],
)
