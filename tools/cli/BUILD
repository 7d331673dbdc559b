load("//build_rules:defs.bzl", "tiercel_binary")

# Links the libraries that users get, and so can use only their public API.
tiercel_binary(
    name = "tiercel",
    srcs = glob([
        "*.cc",
        "*.h",
    ]) + [
        "//build_rules/release:libtiercel_convert.so",
        "//build_rules/release:libtiercel_lite.so",
    ],
    linkopts = ["-ldl"],
    visibility = ["//visibility:public"],
    deps = [
        "//lite:headers",
        "//tools/cli/feed",
        "//tools/cli/io",
        "//tools/cli/picture",
        "//tools/cli/report",
        "//tools/convert:headers",
        "@deps//:cli11",
    ],
)
