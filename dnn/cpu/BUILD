load("//build_rules:defs.bzl", "tiercel_library", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "cpu",
    srcs = ["algorithms.cc"],
    hdrs = ["algorithms.h"],
    implementation_deps = [
        "//dnn/cpu/attention",
        "//dnn/cpu/conv",
        "//dnn/cpu/elementwise",
        "//dnn/cpu/fourier",
        "//dnn/cpu/gemm",
        "//dnn/cpu/indexing",
        "//dnn/cpu/norm",
        "//dnn/cpu/pool",
        "//dnn/cpu/recurrent",
        "//dnn/cpu/reduce",
        "//dnn/cpu/trees",
        "//dnn/platform:process",
        "//dnn/selection",
    ],
    visibility = [
        "//lite/model:__pkg__",
        "//test:__subpackages__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/cpu/runtime",
        "//dnn/platform",
    ],
)

tiercel_library(
    name = "testing",
    testonly = True,
    srcs = glob(["testing/*.cc"]),
    hdrs = glob(["testing/*.h"]),
    copts = [
        "-O1",
        "-fno-rtti",
    ],
    visibility = ["//benchmarks:__pkg__"],
    deps = [
        ":cpu",
        "//dnn/testing",
    ],
)

tiercel_test(
    name = "cpu_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":testing",
        "//dnn/cpu/simd:emulated",
    ],
)
