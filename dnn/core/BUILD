load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "core",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    visibility = ["//visibility:public"],
)

tiercel_test(
    name = "core_test",
    srcs = glob(["*_test.cc"]),
    deps = [":core"],
)
