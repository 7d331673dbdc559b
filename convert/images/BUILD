load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "images",
    srcs = [
        "decoders.h",
        "image.cc",
        "jpeg.cc",
        "png.cc",
        "preprocess.cc",
        "resize.cc",
    ],
    hdrs = [
        "image.h",
        "preprocess.h",
        "resize.h",
    ],
    visibility = [
        "//convert/samples:__pkg__",
        "//test/fuzz:__pkg__",
        "//tools/cli:__subpackages__",
    ],
    deps = [
        "//convert/arrays",
        "@deps//:exif",
        "@deps//:jpeg",
        "@deps//:png",
    ],
)
