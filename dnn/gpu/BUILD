load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "gpu",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        "//dnn/core",
        "//dnn/platform",
        "//dnn/platform:private_files",
        "@deps//:xxhash",
    ],
)

exports_files(
    ["walk_params.h"],
    visibility = ["//dnn/cuda:__subpackages__"],
)
