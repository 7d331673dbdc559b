load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "selection",
    hdrs = [
        "operators.h",
        "selection.h",
    ],
    visibility = ["//dnn:__subpackages__"],
    deps = ["//dnn/core"],
)
