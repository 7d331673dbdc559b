load("//build_rules:defs.bzl", "tiercel_library", "tiercel_runtime_library", "tiercel_test")
load("//dnn/cuda/runtime:includes.bzl", "nvrtc_includes")

package(default_visibility = ["//dnn/cuda:__subpackages__"])

tiercel_runtime_library(
    name = "peeler",
    srcs = ["peeler.cc"],
    hdrs = ["peeler.h"],
    deps = ["//dnn/core"],
)

nvrtc_includes(
    name = "includes",
    srcs = glob(["device/*"]),
    symbol = "kQuantizedIncludes",
)

tiercel_runtime_library(
    name = "quantized",
    srcs = [
        "algorithms.cc",
        "device/params.h",
    ],
    hdrs = ["catalog.h"],
    deps = [
        ":includes",
        ":peeler",
        "//dnn/core",
        "//dnn/cuda/generated",
        "//dnn/cuda/kernels:algorithms",
        "//dnn/cuda/runtime",
    ],
)

tiercel_library(
    name = "cases",
    testonly = True,
    srcs = ["cases.cc"],
    hdrs = ["cases.h"],
    copts = ["-O0"],
    deps = ["//dnn/testing"],
)

tiercel_test(
    name = "quantized_test",
    srcs = ["quantized_test.cc"],
    tags = ["gpu"],
    deps = [
        ":cases",
        ":quantized",
        "//dnn/cuda/generated",
        "//dnn/cuda/kernels",
        "//dnn/cuda/testing",
        "//dnn/testing",
    ],
)
