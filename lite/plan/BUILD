load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "plan",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//lite/exec:__pkg__"],
    deps = [
        "//dnn/core",
        "//dnn/reference",
        "//dnn/selection",
        "//lite:headers",
        "//lite/model",
        "//serialization/format:reader",
    ],
)

tiercel_test(
    name = "plan_test",
    srcs = glob(["*_test.cc"]),
    deps = [":plan"],
)
