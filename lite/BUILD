load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "headers",
    hdrs = glob(
        ["include/tiercel/*"],
        exclude = ["include/tiercel/tiercel_attachments.h"],
    ),
    includes = ["include"],
    visibility = ["//visibility:public"],
)

tiercel_runtime_library(
    name = "attachments_header",
    hdrs = ["include/tiercel/tiercel_attachments.h"],
    visibility = ["//visibility:public"],
    deps = [":headers"],
)

tiercel_runtime_library(
    name = "c_error",
    srcs = ["c_error.cc"],
    hdrs = ["c_error.h"],
    visibility = [
        "//convert:__subpackages__",
        "//lite:__subpackages__",
        "//test/fuzz:__pkg__",
        "//text:__subpackages__",
    ],
    deps = [
        ":headers",
        "//dnn/core",
    ],
)
