load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "indexing",
    deps = [
        "//dnn/vulkan/shader",
    ],
)
