load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "gemm",
    deps = [
        "//dnn/core:weight_blocks",
        "//dnn/vulkan/shader",
        "@deps//:xxhash",
    ],
)
