load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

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

tiercel_library(
    name = "search",
    srcs = ["search.cc"],
    hdrs = ["search.h"],
)

tiercel_library(
    name = "synthetic",
    srcs = ["synthetic.cc"],
    hdrs = ["synthetic.h"],
    visibility = ["//tools/cli:__pkg__"],
)

tiercel_test(
    name = "search_test",
    srcs = ["search_test.cc"],
    deps = [":search"],
)

# It calls the runtime through its C API, which whoever links this has to supply.
tiercel_library(
    name = "quantize",
    srcs = [
        "balance.cc",
        "difference.cc",
        "drift.cc",
        "layers.cc",
        "quantizer.cc",
        "rewrite.cc",
        "sample_runner.cc",
        "samples.cc",
        "seeds.cc",
    ],
    hdrs = [
        "balance.h",
        "difference.h",
        "drift.h",
        "layers.h",
        "quantizer.h",
        "rewrite.h",
        "sample_runner.h",
        "samples.h",
        "seeds.h",
    ],
    copts = ["-O1"],
    visibility = ["//convert:__pkg__"],
    deps = [
        ":arithmetic",
        ":search",
        ":synthetic",
        "//dnn/core",
        "//dnn/platform:file_system",
        "//graph:optimizer",
        "//graph/ir",
        "//graph/passes",
        "//lite:c_error",
        "//serialization/format:writer",
        "//serialization/lowering",
    ],
)
