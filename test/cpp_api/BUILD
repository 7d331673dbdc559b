load("//build_rules:defs.bzl", "tiercel_test")

tiercel_test(
    name = "cpp_api_test",
    srcs = glob(["*_test.cc"]),
    data = ["//:examples/digits/digits.onnx"],
    deps = [
        "//lite:c_api",
        "//tools/convert:c_api",
    ],
)
