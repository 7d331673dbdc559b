load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "reduce",
    deps = [
        "//dnn/vulkan/shader",
    ],
)
