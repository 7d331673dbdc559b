load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "fourier",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//dnn/cpu:__pkg__"],
    deps = [
        "//dnn/core",
        "//dnn/cpu/runtime",
    ],
)
