load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_cuda_fatbin", "tiercel_library")

COPTS = [
    "-O1",
    "-fno-rtti",
]

tiercel_cuda_fatbin(
    name = "reference_kernels",
    src = "reference.cu",
    hdrs = ["reference.h"],
    archs = ["90"],
    symbol = "kReferenceKernels",
)

tiercel_library(
    name = "fixture",
    srcs = ["fixture.cc"],
    hdrs = [
        "fixture.h",
        "reference.h",
    ],
    copts = COPTS,
    deps = [
        ":reference_kernels",
        "//dnn/core",
        "//dnn/cuda/gemm",
        "//dnn/cuda/runtime",
    ],
)

tiercel_binary(
    name = "fit",
    srcs = ["fit.cc"],
    copts = COPTS,
    deps = [
        ":fixture",
        "//dnn/cuda/gemm",
    ],
)

tiercel_binary(
    name = "benchmark",
    srcs = [
        "blas.cc",
        "blas.h",
        "main.cc",
    ],
    copts = COPTS,
    deps = [
        ":fixture",
        "//dnn/core",
        "//dnn/cuda/conv",
        "//dnn/cuda/gemm",
        "//dnn/cuda/runtime",
        "@cuda//:headers",
    ],
)
