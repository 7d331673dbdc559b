load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "state",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//lite/exec:__pkg__"],
    deps = [
        "//dnn/core",
        "//dnn/platform",
        "//lite/model",
    ],
)
