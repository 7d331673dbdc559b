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
        "//convert:__pkg__",
        "//convert/quantize:__pkg__",
        "//serialization:__subpackages__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/platform:file_system",
        "//graph/ir",
        "//serialization/format:file_bytes",
    ],
)

tiercel_library(
    name = "survey",
    srcs = ["survey.cc"],
    hdrs = ["survey.h"],
    copts = ["-O1"],
    visibility = [
        "//convert:__pkg__",
        "//serialization:__subpackages__",
    ],
    deps = [":lowering"],
)
