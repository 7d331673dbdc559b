load("//build_rules:defs.bzl", "tiercel_test")

cc_binary(
    name = "libstand_in.so",
    testonly = True,
    srcs = ["stand_in.cc"],
    linkshared = True,
)

tiercel_test(
    name = "backend_test",
    srcs = glob(["*_test.cc"]),
    data = [":libstand_in.so"],
    tags = ["gpu"],
    deps = [
        "//dnn/cuda:backend",
        "//dnn/cuda/generated",
        "//dnn/cuda/libraries",
        "//dnn/cuda/testing",
        "//dnn/testing",
    ],
)
