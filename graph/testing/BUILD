load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "testing",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//visibility:public"],
    deps = [
        "//dnn/core",
        "//dnn/reference:evaluate",
        "//graph/ir",
    ],
)
