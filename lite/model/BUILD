load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "model",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//lite:__subpackages__",
        "//test/runtime:__pkg__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/core:interface_hash",
        "//dnn/cpu",
        "//dnn/cpu/runtime",
        "//dnn/gpu:staging",
        "//dnn/platform",
        "//dnn/reference",
        "//lite:c_error",
        "//lite:headers",
        "//serialization/format:file_bytes",
        "//serialization/format:header",
        "//serialization/format:reader",
    ],
)

# Counted references, which the text library's objects have too.
tiercel_runtime_library(
    name = "shared",
    hdrs = [
        "recycler.h",
        "shared.h",
    ],
    visibility = ["//text:__subpackages__"],
    deps = ["//dnn/core"],
)

tiercel_test(
    name = "model_test",
    srcs = glob(["*_test.cc"]),
    deps = [":model"],
)
