load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_library")

# The sources that are timed or go over whole tensors. Optimizing the rest only costs build time.
_HOT = [
    "bench.cc",
    "diff/comparison.cc",
    "model.cc",
    "repair.cc",
]

_DEPS = [
    "//graph/ir",
    "//lite:headers",
    "//serialization/format:mapped_file",
    "//serialization/format:outline",
    "//serialization/format:writer",
    "//tools/cli/feed",
    "//tools/cli/feed:samples",
    "//tools/cli/io",
    "//tools/cli/io:outputs",
    "//tools/cli/picture",
    "//tools/cli/report",
    "//tools/convert:headers",
]

tiercel_library(
    name = "hot",
    srcs = _HOT,
    hdrs = glob([
        "*.h",
        "diff/*.h",
    ]),
    deps = _DEPS,
    alwayslink = True,
)

tiercel_library(
    name = "main",
    srcs = glob(
        [
            "*.cc",
            "diff/*.cc",
        ],
        exclude = _HOT,
    ),
    copts = ["-O0"],
    linkopts = ["-ldl"],
    visibility = ["//tools/cli/tests:__pkg__"],
    deps = _DEPS + [
        ":hot",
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
    ],
    visibility = ["//visibility:public"],
    deps = [":main"],
)
