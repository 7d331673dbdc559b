load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "spirv",
    deps = [
        "//dnn/core",
        "@deps//:spirv",
    ],
)
