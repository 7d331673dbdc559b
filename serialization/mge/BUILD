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
    # Lowerings run a few times an operator, so a higher level would buy only compile time.
    copts = ["-O1"],
    textual_hdrs = glob(["**/*.cc"]),
    visibility = [
        "//convert:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        ":schema",
        "//dnn/core",
        "//dnn/platform:file_system",
        "//graph/ir",
        "//serialization/format:file_bytes",
        "//serialization/lowering",
        "//serialization/lowering:blocker_collector",
        "//serialization/mge/package",
        "@deps//:xxhash",
    ],
)
