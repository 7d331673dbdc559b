load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "attention",
    deps = [
        "//dnn/vulkan/shader",
    ],
)
