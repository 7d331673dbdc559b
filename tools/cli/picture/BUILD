load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "picture",
    srcs = [
        "decoders.h",
        "jpeg.cc",
        "picture.cc",
        "png.cc",
        "preprocess.cc",
        "resize.cc",
    ],
    hdrs = [
        "picture.h",
        "preprocess.h",
        "resize.h",
    ],
    visibility = [
        "//test/fuzz:__pkg__",
        "//tools/cli:__subpackages__",
    ],
    deps = [
        "//tools/cli/io",
        "@deps//:exif",
        "@deps//:jpeg",
        "@deps//:png",
    ],
)
