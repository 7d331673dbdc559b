load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "passes",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//convert:__pkg__",
        "//convert/quantize:__pkg__",
        "//graph:__subpackages__",
        "//test/graphs:__pkg__",
        "//tools/cli/tests:__pkg__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/core:extended_epilogue",
        "//dnn/reference:evaluate",
        "//graph/ir",
    ],
)

filegroup(
    name = "sources",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    visibility = ["//test/graphs:__pkg__"],
)
