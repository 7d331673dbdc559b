load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "unicode",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//test/fuzz:__pkg__",
        "//text:__subpackages__",
    ],
    deps = [
        "//dnn/core",
        "@deps//:utf8proc",
    ],
)
