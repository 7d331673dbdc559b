load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "headers",
    hdrs = glob(["include/tiercel/*"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)

tiercel_runtime_library(
    name = "c_error",
    srcs = ["c_error.cc"],
    hdrs = ["c_error.h"],
    visibility = [
        "//convert:__subpackages__",
        "//lite:__subpackages__",
        "//test/fuzz:__pkg__",
    ],
    deps = [
        ":headers",
        "//dnn/core",
    ],
)
