load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "huggingface",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["importer.h"],
    ),
    hdrs = ["importer.h"],
    # It runs a few times a layer, so a higher level would buy only compile time.
    copts = ["-O1"],
    visibility = [
        "//convert:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        "//dnn/core",
        "//graph/ir",
        "//serialization/format:file_bytes",
        "//serialization/lowering",
        "//serialization/lowering:foreign_files",
        "@deps//:json",
    ],
)
