load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "io",
    srcs = [
        "array.cc",
        "files.cc",
        "labels.cc",
        "npy.cc",
        "npz.cc",
        "terminal.cc",
    ],
    hdrs = glob(
        ["*.h"],
        exclude = ["outputs.h"],
    ),
    visibility = [
        "//python/native:__pkg__",
        "//test/fuzz:__pkg__",
        "//tools/cli:__subpackages__",
    ],
    deps = [
        "@deps//:json",
        "@deps//:miniz",
    ],
)

tiercel_library(
    name = "outputs",
    srcs = ["outputs.cc"],
    hdrs = ["outputs.h"],
    visibility = [
        "//python/native:__pkg__",
        "//tools/cli:__pkg__",
    ],
    deps = [
        ":io",
        "//serialization/format:atomic_file",
        "//tools/convert:model_files",
    ],
)

tiercel_test(
    name = "io_test",
    srcs = glob(["*_test.cc"]),
    deps = [":io"],
)
