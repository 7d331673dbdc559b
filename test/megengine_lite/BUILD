load("//build_rules:defs.bzl", "tiercel_test")

tiercel_test(
    name = "api_test",
    srcs = glob([
        "*.h",
        "*_test.cc",
    ]),
    data = ["//test/fuzz:lite_packages"],
    # Protobuf's library is not instrumented, so it does not keep its containers' annotations true.
    env = {"ASAN_OPTIONS": "detect_container_overflow=0"},
    deps = [
        "//convert:c_api",
        "//lite/api",
        "//megengine_lite",
    ],
)
