load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_cuda_fatbin")

tiercel_cuda_fatbin(
    name = "reference_kernels",
    src = "reference.cu",
    hdrs = ["reference.h"],
    archs = ["90"],
    symbol = "kReferenceKernels",
)

tiercel_binary(
    name = "benchmark",
    srcs = [
        "blas.cc",
        "blas.h",
        "fixture.cc",
        "fixture.h",
        "main.cc",
        "reference.h",
    ],
    copts = [
        "-O1",
        "-fno-rtti",
    ],
    deps = [
        ":reference_kernels",
        "//dnn/core",
        "//dnn/cuda/conv",
        "//dnn/cuda/gemm",
        "//dnn/cuda/runtime",
        "@cuda//:headers",
    ],
)
