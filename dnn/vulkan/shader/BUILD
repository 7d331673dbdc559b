load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "shader",
    deps = [
        "//dnn/core",
        "//dnn/gpu",
        "//dnn/vulkan/runtime",
        "//dnn/vulkan/spirv",
    ],
)
