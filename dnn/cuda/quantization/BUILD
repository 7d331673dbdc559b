load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "quantization",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dnn/cuda/attention:__pkg__",
        "//dnn/cuda/conv:__pkg__",
        "//dnn/cuda/gemm:__pkg__",
        "//dnn/cuda/norm:__pkg__",
        "//dnn/cuda/pool:__pkg__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/cuda/jit",
    ],
)
