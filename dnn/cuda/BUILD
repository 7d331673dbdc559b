load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    visibility = [":__subpackages__"],
    deps = [
        "//dnn/core",
        "//dnn/cuda/decoding",
        "//dnn/cuda/generated",
        "//dnn/cuda/hopper",
        "//dnn/cuda/kernels",
        "//dnn/cuda/libraries",
        "//dnn/cuda/local",
        "//dnn/cuda/quantized",
        "//dnn/cuda/runtime",
    ],
)

tiercel_runtime_library(
    name = "plugin",
    srcs = ["plugin.cc"],
    visibility = ["//build_rules/release:__pkg__"],
    deps = [
        ":backend",
        "//dnn/core",
    ],
)
