load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "megengine_lite",
    srcs = glob(["*.cc"]),
    hdrs = glob([
        "*.h",
        "include/lite-c/*",
    ]),
    includes = ["include"],
    visibility = [
        "//build_rules/release:__pkg__",
        "//test:__subpackages__",
    ],
    deps = [
        "//convert:headers",
        "//dnn/core",
        "//lite:headers",
        "//serialization/format:file_bytes",
        "//serialization/mge/package",
        "@deps//:json",
        "@deps//:mbedtls",
    ],
)
