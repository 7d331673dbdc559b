load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_library", "tiercel_runtime_library", "tiercel_test")
load("//dnn/cuda/runtime:includes.bzl", "nvrtc_includes")

nvrtc_includes(
    name = "includes",
    srcs = glob(["device/*"]) + ["//dnn/cuda/generated:basics"],
    symbol = "kKernelIncludes",
)

tiercel_runtime_library(
    name = "algorithms",
    srcs = glob(
        ["*.cc"],
        exclude = ["catalog.cc"],
    ),
    hdrs = glob(
        [
            "*.h",
            "device/*.h",
        ],
        exclude = ["catalog.h"],
    ),
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        "//dnn/core",
        "//dnn/cuda/hopper:planning",
        "//dnn/cuda/quantized:peeler",
        "//dnn/cuda/runtime",
    ],
)

tiercel_runtime_library(
    name = "kernels",
    srcs = ["catalog.cc"],
    hdrs = ["catalog.h"],
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        ":algorithms",
        ":includes",
        "//dnn/cuda/runtime",
    ],
)

tiercel_library(
    name = "cases",
    testonly = True,
    srcs = ["testing/cases.cc"],
    hdrs = ["testing/cases.h"],
    copts = ["-O0"],
    deps = ["//dnn/testing"],
)

tiercel_test(
    name = "kernels_test",
    srcs = [
        "testing/kernels_test.cc",
    ],
    tags = ["gpu"],
    deps = [
        ":algorithms",
        ":cases",
        ":kernels",
        "//dnn/cuda/testing",
        "//dnn/testing",
    ],
)

tiercel_binary(
    name = "benchmark",
    testonly = True,
    srcs = [
        "testing/benchmark.cc",
    ],
    copts = [
        "-O0",
        "-fno-rtti",
    ],
    deps = [
        ":algorithms",
        ":cases",
        ":kernels",
        "//dnn/cuda/runtime",
        "//dnn/testing",
        "@cuda//:library_path",
    ],
)
