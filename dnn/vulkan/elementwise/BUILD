load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "elementwise",
    deps = [
        "//dnn/vulkan/shader",
    ],
)
