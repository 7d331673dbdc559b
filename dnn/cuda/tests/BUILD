load("//build_rules:defs.bzl", "tiercel_test")

tiercel_test(
    name = "backend_test",
    srcs = glob(["*_test.cc"]),
    tags = ["gpu"],
    deps = [
        "//dnn/cuda:backend",
        "//dnn/cuda/generated",
        "//dnn/cuda/libraries",
        "//dnn/cuda/testing",
        "//dnn/testing",
    ],
)
