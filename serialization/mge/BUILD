load("//build_rules:defs.bzl", "tiercel_flatbuffer", "tiercel_library")
load("//serialization/onnx:joined.bzl", "joined_sources")

tiercel_flatbuffer(
    name = "schema",
    src = "schema.fbs",
)

tiercel_library(
    name = "mge",
    srcs = glob(
        ["**/*.h"],
        exclude = ["importer.h"],
    ) + joined_sources(
        name = "sources",
        srcs = glob(["**/*.cc"]),
        parts = 2,
    ),
    hdrs = ["importer.h"],
    # Lowerings run a few times an operator, so optimizing them would buy only compile time.
    copts = ["-O0"],
    textual_hdrs = glob(["**/*.cc"]),
    visibility = [
        "//test:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":schema",
        "//dnn/core",
        "//graph/ir",
        "//serialization/format:mapped_file",
        "//serialization/lowering",
        "//serialization/lowering:survey",
        "@deps//:xxhash",
    ],
)
