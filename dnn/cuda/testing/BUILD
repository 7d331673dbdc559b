load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "testing",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = [
        "-O0",
        "-fno-rtti",
    ],
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        "//dnn/core",
        "//dnn/cuda/runtime",
        "//dnn/testing",
        "@cuda//:library_path",
        "@deps//:gtest",
    ],
)
