load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "conv",
    deps = [
        "//dnn/vulkan/shader",
    ],
)
