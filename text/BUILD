load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "headers",
    hdrs = glob(["include/tiercel/*"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
    deps = ["//lite:headers"],
)

tiercel_runtime_library(
    name = "handles",
    hdrs = ["handles.h"],
    visibility = ["//text:__subpackages__"],
    deps = [
        "//lite:c_error",
        "//lite:headers",
    ],
)

tiercel_runtime_library(
    name = "text_codec",
    srcs = [
        "render_chat.cc",
        "text_codec.cc",
    ],
    hdrs = ["text_codec.h"],
    visibility = [
        "//test/fuzz:__pkg__",
        "//text:__subpackages__",
    ],
    deps = [
        ":headers",
        "//dnn/core",
        "//dnn/platform:calendar",
        "//lite:c_error",
        "//text/settings",
        "//text/template",
        "//text/tokenizer",
        "//text/unicode",
    ],
)

# All that libtiercel_text exports.
tiercel_runtime_library(
    name = "c_api",
    srcs = glob(["c_api*.cc"]),
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        ":text_codec",
        "//dnn/core",
        "//lite:c_error",
        "//text/encoder",
        "//text/generation",
    ],
)
