load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "feed",
    srcs = [
        "input_files.cc",
        "made_up_inputs.cc",
    ],
    hdrs = [
        "input_files.h",
        "made_up_inputs.h",
    ],
    visibility = ["//tools/cli:__subpackages__"],
    deps = [
        "//tools/cli/io",
        "//tools/cli/picture",
        "//tools/quantize:synthetic",
    ],
)

tiercel_library(
    name = "samples",
    srcs = [
        "sample_files.cc",
        "tensors.cc",
    ],
    hdrs = [
        "sample_files.h",
        "tensors.h",
    ],
    copts = ["-O1"],
    visibility = [
        "//python/native:__pkg__",
        "//tools/cli:__subpackages__",
    ],
    deps = [
        ":feed",
        "//lite:headers",
    ],
)

tiercel_test(
    name = "feed_test",
    srcs = ["made_up_inputs_test.cc"],
    deps = [":feed"],
)
