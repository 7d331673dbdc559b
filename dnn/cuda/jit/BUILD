load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "jit",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        "//dnn/core",
        "//dnn/cuda/device",
        "//dnn/cuda/runtime",
        "//dnn/gpu",
    ],
)
