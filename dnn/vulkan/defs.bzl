"""The library of one folder of the Vulkan backend."""

load("//build_rules:defs.bzl", "tiercel_runtime_library")

def vulkan_library(name, deps):
    """All of a folder's sources but its tests. The host only plans, so they are built for size."""
    tiercel_runtime_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc"]),
        hdrs = native.glob(["*.h"]),
        copts = ["-Os"],
        visibility = ["//dnn/vulkan:__subpackages__"],
        deps = deps,
    )
