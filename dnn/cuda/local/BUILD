load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")
load("//dnn/cuda/runtime:includes.bzl", "nvrtc_includes")

nvrtc_includes(
    name = "includes",
    srcs = glob(["device/*"]),
    symbol = "kLocalIncludes",
)

tiercel_runtime_library(
    name = "local",
    srcs = [
        "device/params.h",
        "local_conv.cc",
    ],
    hdrs = ["catalog.h"],
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        ":includes",
        "//dnn/core",
        "//dnn/cuda/kernels:algorithms",
        "//dnn/cuda/runtime",
    ],
)

tiercel_test(
    name = "local_test",
    srcs = ["local_test.cc"],
    tags = ["gpu"],
    deps = [
        ":local",
        "//dnn/cuda/kernels",
        "//dnn/cuda/testing",
        "//dnn/testing",
    ],
)
