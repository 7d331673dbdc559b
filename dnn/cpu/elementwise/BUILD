load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "elementwise",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dnn/cpu:__pkg__",
        "//dnn/cpu/conv:__pkg__",
        "//dnn/cpu/epilogue:__pkg__",
        "//dnn/cpu/gemm:__pkg__",
        "//dnn/cpu/pool:__pkg__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/cpu/runtime",
    ],
)
