load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "ir",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//convert:__subpackages__",
        "//graph:__subpackages__",
        "//serialization:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = ["//dnn/core"],
)

tiercel_test(
    name = "ir_test",
    srcs = ["ir_test.cc"],
    deps = [
        ":ir",
        "//graph/testing",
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
