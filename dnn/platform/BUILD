load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "platform",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dnn:__subpackages__",
        "//lite:__subpackages__",
        "//serialization:__subpackages__",
    ],
)

tiercel_test(
    name = "platform_test",
    srcs = glob(["*_test.cc"]),
    deps = [":platform"],
)
