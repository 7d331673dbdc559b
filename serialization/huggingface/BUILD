load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "json",
    srcs = [
        "files.cc",
        "json.cc",
    ],
    hdrs = [
        "files.h",
        "json.h",
    ],
    copts = ["-O1"],
    visibility = ["//convert/text:__pkg__"],
    deps = [
        "//serialization/lowering",
        "@deps//:json",
    ],
)

tiercel_library(
    name = "huggingface",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "files.*",
            "importer.h",
            "json.*",
        ],
    ),
    hdrs = ["importer.h"],
    # It runs a few times a layer, so a higher level would buy only compile time.
    copts = ["-O1"],
    visibility = [
        "//convert:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        ":json",
        "//dnn/core",
        "//graph/ir",
        "//serialization/format:file_bytes",
        "//serialization/lowering",
        "//serialization/lowering:foreign_files",
        "//serialization/lowering:paged_ports",
        "@deps//:json",
    ],
)
