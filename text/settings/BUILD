load("//build_rules:defs.bzl", "tiercel_flatbuffer", "tiercel_runtime_library")

tiercel_flatbuffer(
    name = "schema",
    src = "settings.fbs",
    visibility = ["//convert/text:__pkg__"],
)

tiercel_runtime_library(
    name = "chooser",
    hdrs = ["chooser.h"],
    visibility = [
        "//convert/text:__pkg__",
        "//text:__subpackages__",
    ],
)

tiercel_runtime_library(
    name = "settings",
    srcs = ["attachments.cc"],
    hdrs = ["attachments.h"],
    visibility = ["//text:__subpackages__"],
    deps = [
        ":schema",
        "//dnn/core",
        "//lite:attachments_header",
        "//lite:c_error",
    ],
)
