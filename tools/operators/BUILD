load("//build_rules:defs.bzl", "tiercel_binary")

tiercel_binary(
    name = "list_operators",
    srcs = ["list_operators.cc"],
    deps = [
        "//dnn/core",
        "//serialization/format:mapped_file",
        "//serialization/format:reader",
    ],
)
