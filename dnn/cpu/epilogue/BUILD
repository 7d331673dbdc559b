load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "epilogue",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dnn/cpu/attention:__pkg__",
        "//dnn/cpu/conv:__pkg__",
        "//dnn/cpu/gemm:__pkg__",
        "//dnn/cpu/recurrent:__pkg__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/core:extended_epilogue",
        "//dnn/cpu/elementwise",
        "//dnn/cpu/runtime",
        "//dnn/selection",
    ],
)
