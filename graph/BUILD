load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "optimizer",
    srcs = [
        "named_steps.cc",
        "named_steps.h",
        "optimizer.cc",
    ],
    hdrs = ["optimizer.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//graph/ir",
        "//graph/passes",
    ],
)

filegroup(
    name = "sources",
    srcs = glob(
        ["*.cc"],
        exclude = ["independence.cc"],
    ),
    visibility = ["//test/graphs:__pkg__"],
)

tiercel_library(
    name = "independence",
    srcs = ["independence.cc"],
    hdrs = ["independence.h"],
    visibility = [
        "//convert:__pkg__",
        "//serialization/onnx:__pkg__",
    ],
    deps = ["//graph/ir"],
)
