load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "main",
    srcs = glob(
        [
            "*.cc",
            "diff/*.cc",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob([
        "*.h",
        "diff/*.h",
    ]),
    # Higher levels only add compile time: the libraries do the work.
    copts = ["-O1"],
    linkopts = ["-ldl"],
    visibility = ["//tools/cli/tests:__pkg__"],
    deps = [
        "//convert:headers",
        "//convert:roofline_probe",
        "//convert/arrays",
        "//convert/arrays:outputs",
        "//convert/images",
        "//convert/quantize:synthetic",
        "//convert/samples",
        "//dnn/platform",
        "//dnn/platform:process",
        "//lite:headers",
        "//serialization/format:file_bytes",
        "//serialization/format:outline",
        "//text:headers",
        "//tools/cli/io",
        "//tools/cli/report",
        "//tools/serve:flags",
        "//tools/serve:http_server",
        "@deps//:cli11",
    ],
    alwayslink = True,
)

# Converts and runs through the libraries that users get, and so only through their public API.
tiercel_binary(
    name = "tiercel",
    srcs = [
        "//build_rules/release:libtiercel_convert.so",
        "//build_rules/release:libtiercel_lite.so",
        "//build_rules/release:libtiercel_text.so",
    ],
    visibility = ["//visibility:public"],
    deps = [":main"],
)

tiercel_test(
    name = "synthetic_inputs_test",
    srcs = [
        "synthetic_inputs.cc",
        "synthetic_inputs.h",
        "synthetic_inputs_test.cc",
    ],
    deps = [
        "//convert/quantize:synthetic",
        "//convert/samples",
        "//tools/cli/io",
    ],
)
