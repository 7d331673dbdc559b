load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "encoder",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//text:__pkg__"],
    deps = [
        "//dnn/core",
        "//lite:c_error",
        "//text:handles",
        "//text:headers",
        "//text:text_codec",
        "//text/settings",
        "//text/unicode",
    ],
)
