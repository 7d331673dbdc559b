load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "report",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//tools/cli:__subpackages__"],
    deps = [
        "//tools/cli/feed",
        "//tools/cli/io",
        "@deps//:json",
    ],
)
