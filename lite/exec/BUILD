load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "exec",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//lite/api:__pkg__"],
    deps = [
        "//dnn/core",
        "//dnn/platform",
        "//lite:c_error",
        "//lite/model",
        "//lite/plan",
        "//lite/state",
    ],
)
