load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "gemm",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dnn/cpu:__pkg__",
        "//dnn/cpu/attention:__pkg__",
        "//dnn/cpu/conv:__pkg__",
        "//dnn/cpu/recurrent:__pkg__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/cpu/epilogue",
        "//dnn/cpu/runtime",
    ],
)
