load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")
load("//dnn/cuda/jit:kernels.bzl", "nvrtc_includes")

OPERATORS = [
    "//dnn/cuda/attention",
    "//dnn/cuda/conv",
    "//dnn/cuda/detection",
    "//dnn/cuda/dft",
    "//dnn/cuda/elementwise",
    "//dnn/cuda/gemm",
    "//dnn/cuda/indexing",
    "//dnn/cuda/norm",
    "//dnn/cuda/pool",
    "//dnn/cuda/recurrent",
    "//dnn/cuda/reduce",
    "//dnn/cuda/top_k",
    "//dnn/cuda/trees",
]

nvrtc_includes(
    name = "nvrtc_includes",
    srcs = [folder + ":nvrtc_sources" for folder in ["//dnn/cuda/device"] + OPERATORS],
    symbol = "kNvrtcIncludes",
)

tiercel_runtime_library(
    name = "algorithms",
    srcs = ["algorithms.cc"],
    hdrs = ["algorithms.h"],
    visibility = ["//dnn/cuda/testing:__pkg__"],
    deps = OPERATORS + [
        ":nvrtc_includes",
        "//dnn/core",
        "//dnn/cuda/runtime",
    ],
)

tiercel_runtime_library(
    name = "plugin",
    srcs = ["plugin.cc"],
    visibility = ["//build_rules/release:__pkg__"],
    deps = [
        ":algorithms",
        "//dnn/core",
        "//dnn/gpu:plugin",
    ],
)

tiercel_test(
    name = "cuda_test",
    srcs = [
        "algorithms_test.cc",
        "plugin_test.cc",
    ],
    shard_count = 2,
    tags = ["gpu"],
    deps = [folder + ":tests" for folder in OPERATORS] + [
        ":plugin",
        "//dnn/core:interface_hash",
        "//dnn/cuda/testing",
        "//dnn/testing",
    ],
)
