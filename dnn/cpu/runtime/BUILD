load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "runtime",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dnn/cpu:__subpackages__",
        "//lite:__subpackages__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/cpu/simd:baseline",
        "//dnn/platform",
    ] + select({
        "@platforms//cpu:aarch64": [
            "//dnn/cpu/simd:bfdot",
            "//dnn/cpu/simd:dotprod",
            "//dnn/cpu/simd:fp16",
            "//dnn/cpu/simd:fp16fml",
            "//dnn/cpu/simd:i8mm",
        ],
        "@platforms//cpu:x86_64": [
            "//dnn/cpu/simd:avx2",
            "//dnn/cpu/simd:avx512",
            "//dnn/cpu/simd:avxvnni",
            "//dnn/cpu/simd:bf16",
            "//dnn/cpu/simd:vnni",
        ],
        "//conditions:default": [],
    }),
)

tiercel_test(
    name = "runtime_test",
    srcs = glob(["*_test.cc"]),
    deps = [":runtime"],
)
