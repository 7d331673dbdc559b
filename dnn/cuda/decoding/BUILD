load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")
load("//dnn/cuda/runtime:includes.bzl", "nvrtc_includes")

nvrtc_includes(
    name = "includes",
    srcs = glob(["device/*"]),
    symbol = "kDecodingIncludes",
)

tiercel_runtime_library(
    name = "decoding",
    srcs = glob(
        [
            "*.cc",
            "*.h",
            "device/*.h",
        ],
        exclude = [
            "*_test.cc",
            "catalog.h",
        ],
    ),
    hdrs = ["catalog.h"],
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        ":includes",
        "//dnn/core",
        "//dnn/core:weight_blocks",
        "//dnn/cuda/generated",
        "//dnn/cuda/hopper:planning",
        "//dnn/cuda/kernels:algorithms",
        "//dnn/cuda/runtime",
    ],
)

tiercel_test(
    name = "decoding_test",
    srcs = ["decoding_test.cc"],
    tags = ["gpu"],
    deps = [
        ":decoding",
        "//dnn/cuda/generated",
        "//dnn/cuda/kernels",
        "//dnn/cuda/libraries",
        "//dnn/cuda/testing",
        "//dnn/testing",
    ],
)
