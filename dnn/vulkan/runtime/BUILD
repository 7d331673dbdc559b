load("//dnn/vulkan:defs.bzl", "vulkan_library")

vulkan_library(
    name = "runtime",
    deps = [
        "//dnn/core",
        "//dnn/gpu",
        "//dnn/gpu:settings",
        "//dnn/platform",
        "//dnn/platform:process",
        "@deps//:vulkan",
        "@deps//:xxhash",
    ],
)
