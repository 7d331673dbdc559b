load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "recurrent",
    deps = [
        "//dnn/vulkan/shader",
    ],
)
