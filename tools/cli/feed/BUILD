load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "feed",
    srcs = [
        "input_files.cc",
        "made_up_inputs.cc",
    ],
    hdrs = glob(["*.h"]),
    visibility = ["//tools/cli:__subpackages__"],
    deps = [
        "//tools/cli/io",
        "//tools/cli/picture",
    ],
)

tiercel_test(
    name = "feed_test",
    srcs = ["made_up_inputs_test.cc"],
    deps = [":feed"],
)
