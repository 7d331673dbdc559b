load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "template",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//test/fuzz:__pkg__",
        "//text:__subpackages__",
    ],
    deps = [
        "//dnn/core",
        "//text:headers",
        "//text/unicode",
    ],
)

tiercel_test(
    name = "template_test",
    srcs = ["template_test.cc"],
    deps = [":template"],
)
