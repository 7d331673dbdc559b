load("//build_rules:defs.bzl", "tiercel_runtime_library")

tiercel_runtime_library(
    name = "encoder",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # Pooling reads every row that the model gives, and its loops then become vector code.
    copts = ["-O3"],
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
