load("//build_rules:defs.bzl", "tiercel_test")

tiercel_test(
    name = "cpp_api_test",
    srcs = glob(["*_test.cc"]),
    data = [
        "tokenizer.json",
        "//:examples/digits/digits.onnx",
    ],
    # Protobuf's library is not instrumented, so it does not keep its containers' annotations true.
    env = {"ASAN_OPTIONS": "detect_container_overflow=0"},
    deps = [
        "//convert:c_api",
        "//lite/api",
        "//text:c_api",
    ],
)
