load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

package(default_visibility = [
    "//convert:__subpackages__",
    "//python/native:__pkg__",
    "//test/fuzz:__pkg__",
    "//tools:__subpackages__",
])

tiercel_library(
    name = "arrays",
    srcs = [
        "array.cc",
        "files.cc",
        "npy.cc",
        "npz.cc",
    ],
    hdrs = glob(
        ["*.h"],
        exclude = ["outputs.h"],
    ),
    deps = ["@deps//:miniz"],
)

tiercel_library(
    name = "outputs",
    srcs = ["outputs.cc"],
    hdrs = ["outputs.h"],
    deps = [
        ":arrays",
        "//convert:model_files",
        "//serialization/format:atomic_file",
        "@deps//:json",
    ],
)

tiercel_test(
    name = "arrays_test",
    srcs = glob(["*_test.cc"]),
    deps = [":arrays"],
)
