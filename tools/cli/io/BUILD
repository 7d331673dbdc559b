load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "io",
    srcs = [
        "labels.cc",
        "terminal.cc",
    ],
    hdrs = glob(["*.h"]),
    visibility = [
        "//test/fuzz:__pkg__",
        "//tools/cli:__subpackages__",
    ],
    deps = [
        "//convert/arrays",
        "//dnn/platform:process",
        "@deps//:json",
    ],
)

tiercel_test(
    name = "io_test",
    srcs = glob(["*_test.cc"]),
    deps = [":io"],
)
