load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "selection",
    hdrs = [
        "operators.h",
        "selection.h",
    ],
    visibility = [
        "//dnn:__subpackages__",
        "//lite/plan:__pkg__",
    ],
    deps = ["//dnn/core"],
)
