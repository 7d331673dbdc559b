load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_library")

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
    visibility = ["//convert/arrays:__pkg__"],
    deps = [
        "//serialization/format:atomic_file",
        "//serialization/format:file_bytes",
    ],
)

tiercel_library(
    name = "roofline_probe",
    srcs = ["roofline_probe.cc"],
    hdrs = ["roofline_probe.h"],
    visibility = ["//tools/cli:__pkg__"],
    deps = [
        "//dnn/core",
        "//graph/ir",
        "//serialization/format:writer",
    ],
)

tiercel_library(
    name = "c_api",
    srcs = glob(
        [
            "*.cc",
            "*.h",
            "paging/*",
        ],
        exclude = [
            "model_files.*",
            "print_graph.cc",
            "roofline_probe.*",
        ],
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        ":model_files",
        "//convert/quantize",
        "//convert/text",
        "//dnn/core",
        "//dnn/platform:file_system",
        "//dnn/platform:process",
        "//dnn/reference:evaluate",
        "//graph:independence",
        "//graph:optimizer",
        "//graph/passes",
        "//lite:c_error",
        "//serialization/format:atomic_file",
        "//serialization/format:file_bytes",
        "//serialization/format:writer",
        "//serialization/huggingface",
        "//serialization/lowering",
        "//serialization/lowering:blocker_collector",
        "//serialization/lowering:paged_ports",
        "//serialization/mge",
        "//serialization/onnx",
    ],
)

tiercel_binary(
    name = "print_graph",
    srcs = ["print_graph.cc"],
    deps = [
        ":c_api",
        "//graph:optimizer",
        "//graph/ir",
        "//lite/api",
    ],
)
