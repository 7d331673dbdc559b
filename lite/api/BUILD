load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "api",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//dnn/core",
        "//lite:c_error",
        "//lite:headers",
        "//lite/exec",
        "//serialization/format:header",
    ],
)
