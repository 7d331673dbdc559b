load("//build_rules:defs.bzl", "tiercel_binary")

tiercel_binary(
    name = "cpu_kernels",
    testonly = True,
    srcs = ["cpu_kernels.cc"],
    copts = ["-fno-rtti"],
    deps = ["//dnn/cpu:testing"],
)
