load("//build_rules:defs.bzl", "tiercel_library")

# What the importers share: a language for composing core operators, and compositions in it.
tiercel_library(
    name = "lowering",
    srcs = glob(
        ["*.cc"],
        exclude = ["survey.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["survey.h"],
    ),
    # Lowerings run once a node, so inlining would buy only size and compile time.
    copts = [
        "-O1",
        "-fno-inline-functions",
    ],
    visibility = [
        "//serialization:__subpackages__",
        "//tools/convert:__pkg__",
        "//tools/quantize:__pkg__",
    ],
    deps = [
        "//dnn/core",
        "//graph/ir",
        "//serialization/format:mapped_file",
    ],
)

tiercel_library(
    name = "survey",
    srcs = ["survey.cc"],
    hdrs = ["survey.h"],
    copts = ["-O0"],
    visibility = [
        "//serialization:__subpackages__",
        "//tools/convert:__pkg__",
    ],
    deps = [":lowering"],
)
