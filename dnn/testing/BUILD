load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "testing",
    testonly = True,
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = [
        "-O1",
        "-fno-rtti",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//dnn/core",
        "//dnn/reference:evaluate",
        "@deps//:gtest",
    ],
)

tiercel_test(
    name = "checker_test",
    srcs = ["checker_test.cc"],
    deps = [
        ":testing",
        "//dnn/reference",
    ],
)
