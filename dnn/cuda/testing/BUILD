load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_library")

tiercel_library(
    name = "testing",
    testonly = True,
    srcs = glob(
        ["*.cc"],
        exclude = [
            "benchmark.cc",
            "stand_in.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    copts = [
        "-O0",
        "-fno-rtti",
    ],
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        "//dnn/core",
        "//dnn/cuda:algorithms",
        "//dnn/cuda/runtime",
        "//dnn/testing",
        "@cuda//:library_path",
        "@deps//:gtest",
    ],
)

cc_binary(
    name = "libstand_in.so",
    testonly = True,
    srcs = ["stand_in.cc"],
    linkshared = True,
    visibility = ["//dnn/cuda/runtime:__pkg__"],
)

tiercel_binary(
    name = "benchmark",
    testonly = True,
    srcs = ["benchmark.cc"],
    copts = [
        "-O0",
        "-fno-rtti",
    ],
    deps = [
        ":testing",
        "//dnn/cuda/attention",
        "//dnn/cuda/conv",
        "//dnn/cuda/norm",
        "//dnn/cuda/runtime",
        "//dnn/testing",
    ],
)
