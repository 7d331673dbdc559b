load("//build_rules:defs.bzl", "tiercel_flatbuffer", "tiercel_runtime_library")

tiercel_flatbuffer(
    name = "schema",
    src = "schema.fbs",
)

tiercel_runtime_library(
    name = "header",
    srcs = ["header.cc"],
    hdrs = ["header.h"],
    visibility = ["//lite:__subpackages__"],
    deps = ["@deps//:xxhash"],
)

tiercel_runtime_library(
    name = "mapped_file",
    srcs = ["mapped_file.cc"],
    hdrs = ["mapped_file.h"],
    visibility = [
        "//lite:__subpackages__",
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
    ],
    hdrs = [
        "program.h",
        "reader.h",
    ],
    visibility = ["//lite:__subpackages__"],
    deps = [
        ":header",
        ":schema",
        "//dnn/core",
    ],
)
