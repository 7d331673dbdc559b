load("//build_rules:defs.bzl", "tiercel_flatbuffer", "tiercel_library", "tiercel_runtime_library", "tiercel_test")

tiercel_flatbuffer(
    name = "schema",
    src = "schema.fbs",
    visibility = ["//test/runtime:__pkg__"],
)

tiercel_runtime_library(
    name = "header",
    srcs = ["header.cc"],
    hdrs = ["header.h"],
    visibility = [
        "//lite:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        "//dnn/core",
        "@deps//:xxhash",
    ],
)

tiercel_runtime_library(
    name = "file_bytes",
    srcs = [
        "file_bytes.cc",
    ],
    hdrs = [
        "file_bytes.h",
    ],
    visibility = [
        "//build_rules/release:__pkg__",
        "//convert:__subpackages__",
        "//lite:__subpackages__",
        "//megengine_lite:__pkg__",
        "//serialization:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = ["//dnn/core"],
)

tiercel_runtime_library(
    name = "reader",
    srcs = [
        "op_reader.cc",
        "op_reader.h",
        "reader.cc",
        "structure.cc",
        "structure.h",
        "weight_section.cc",
    ],
    hdrs = [
        "program.h",
        "reader.h",
        "weight_section.h",
    ],
    copts = ["-Os"],  # It runs once for a model.
    visibility = [
        "//build_rules/release:__pkg__",
        "//lite:__subpackages__",
        "//tools/serve:__pkg__",
    ],
    deps = [
        ":file_bytes",
        ":header",
        ":schema",
        ":upgrade",
        "//dnn/core",
    ],
)

tiercel_runtime_library(
    name = "attachments",
    srcs = ["attachments.cc"],
    hdrs = ["attachments.h"],
    visibility = ["//lite/api:__pkg__"],
    deps = [
        ":reader",
        ":schema",
    ],
)

tiercel_runtime_library(
    name = "upgrade",
    srcs = ["upgrade.cc"],
    hdrs = ["upgrade.h"],
    deps = ["//dnn/core"],
)

tiercel_test(
    name = "upgrade_test",
    srcs = ["upgrade_test.cc"],
    deps = [
        ":upgrade",
        "//dnn/reference:evaluate",
    ],
)

tiercel_library(
    name = "atomic_file",
    srcs = ["atomic_file.cc"],
    hdrs = ["atomic_file.h"],
    visibility = [
        "//convert:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":file_bytes",
        ":header",
        "//dnn/core",
        "//dnn/platform:file_system",
    ],
)

tiercel_library(
    name = "attach",
    hdrs = ["attach.h"],
    visibility = ["//convert:__subpackages__"],
    deps = ["//graph/ir"],
)

tiercel_library(
    name = "writer",
    srcs = [
        "graph_encoder.cc",
        "graph_encoder.h",
        "op_writer.cc",
        "op_writer.h",
        "writer.cc",
    ],
    hdrs = ["writer.h"],
    visibility = [
        "//convert:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        ":atomic_file",
        ":attach",
        ":header",
        ":schema",
        "//dnn/core",
        "//graph/ir",
    ],
)

tiercel_library(
    name = "outline",
    srcs = ["outline.cc"],
    hdrs = ["outline.h"],
    visibility = [
        "//convert:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":file_bytes",
        ":header",
        ":reader",
        ":schema",
        "//dnn/core",
    ],
)
