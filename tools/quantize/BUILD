load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "arithmetic",
    srcs = [
        "statistics.cc",
        "weights.cc",
    ],
    hdrs = [
        "statistics.h",
        "weights.h",
    ],
    # Every weight and activation passes through these loops, which then become vector code.
    copts = [
        "-O3",
        "-fno-trapping-math",
    ],
    deps = [
        "//dnn/core",
        "//dnn/core:weight_blocks",
    ],
)

# It calls the runtime through its C API, which whoever links this has to supply.
tiercel_library(
    name = "quantize",
    srcs = [
        "layers.cc",
        "quantizer.cc",
        "rewrite.cc",
        "runner.cc",
    ],
    hdrs = [
        "layers.h",
        "quantizer.h",
        "rewrite.h",
        "runner.h",
    ],
    copts = ["-O1"],
    visibility = ["//tools/convert:__pkg__"],
    deps = [
        ":arithmetic",
        "//dnn/core",
        "//graph:optimizer",
        "//graph/ir",
        "//lite:c_error",
        "//serialization/format:writer",
        "//serialization/lowering",
    ],
)
