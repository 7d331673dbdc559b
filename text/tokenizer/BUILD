load("//build_rules:defs.bzl", "tiercel_flatbuffer", "tiercel_runtime_library")

tiercel_flatbuffer(
    name = "schema",
    src = "tables.fbs",
    visibility = ["//convert/text:__pkg__"],
)

tiercel_runtime_library(
    name = "tokenizer",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//test/fuzz:__pkg__",
        "//text:__subpackages__",
    ],
    deps = [
        ":schema",
        "//dnn/core",
        "//text/settings",
        "//text/unicode",
        "@deps//:pcre2",
        "@deps//:xxhash",
    ],
)
