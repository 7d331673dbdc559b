load("//build_rules:defs.bzl", "tiercel_library")

tiercel_library(
    name = "samples",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = [
        "//python/native:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//convert/arrays",
        "//convert/images",
        "//lite:headers",
        "//serialization/lowering:foreign_files",
    ],
)
