load("//build_rules:defs.bzl", "tiercel_flatbuffer", "tiercel_library")

tiercel_flatbuffer(
    name = "schema",
    src = "package.fbs",
)

tiercel_library(
    name = "package",
    srcs = ["package.cc"],
    hdrs = ["package.h"],
    visibility = [
        "//megengine_lite:__pkg__",
        "//serialization/mge:__pkg__",
    ],
    deps = [
        ":schema",
        "//dnn/core",
    ],
)
