load("//build_rules:defs.bzl", "tiercel_binary")

tiercel_binary(
    name = "tiercel_bench",
    srcs = ["bench.cc"],
    copts = [
        "-fno-exceptions",
        "-fno-rtti",
    ],
    deps = [
        "//dnn/platform",
        "//lite:headers",
        "//lite/api",
    ],
)
