load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "api",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//dnn/core",
        "//lite:attachments_header",
        "//lite:c_error",
        "//lite:headers",
        "//lite/exec",
        "//serialization/format:attachments",
        "//serialization/format:header",
    ],
)
