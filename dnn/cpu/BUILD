load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_library", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "cpu",
    srcs = glob(
        [
            "*.cc",
            "integer/*.cc",
        ],
        exclude = [
            "*_test.cc",
            "benchmark.cc",
        ],
    ),
    hdrs = glob([
        "*.h",
        "integer/*.h",
    ]),
    implementation_deps = ["//dnn/selection"],
    visibility = ["//visibility:public"],
    deps = [
        "//dnn/core",
        "//dnn/cpu/simd:baseline",
    ] + select({
        "@platforms//cpu:aarch64": [
            "//dnn/cpu/simd:dotprod",
            "//dnn/cpu/simd:fp16",
            "//dnn/cpu/simd:i8mm",
        ],
        "@platforms//cpu:x86_64": [
            "//dnn/cpu/simd:avx2",
            "//dnn/cpu/simd:avx512",
            "//dnn/cpu/simd:bf16",
            "//dnn/cpu/simd:vnni",
        ],
    }),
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

tiercel_binary(
    name = "benchmark",
    testonly = True,
    srcs = ["benchmark.cc"],
    copts = ["-fno-rtti"],
    deps = [":testing"],
)
