load("//build_rules:defs.bzl", "tiercel_binary")
load(":libraries.bzl", "tiercel_shared_library", "tiercel_static_library")

package(default_visibility = [
    "//python:__subpackages__",
    "//tools/cli:__pkg__",
])

exports_files(["exports.map"])

tiercel_shared_library(
    name = "libtiercel_lite.so",
    api = "//lite/api",
    linkopts = [
        "-static-libgcc",
        "-Wl,--no-undefined",
    ],
)

tiercel_static_library(
    name = "lite_archive",
    out = "libtiercel_lite.a",
    library = "//lite/api",
)

tiercel_shared_library(
    name = "libtiercel_cuda.so",
    api = "//dnn/cuda:plugin",
    linkopts = [
        "-static-libgcc",
        "-Wl,--no-undefined",
    ],
)

tiercel_shared_library(
    name = "libtiercel_vulkan.so",
    api = "//dnn/vulkan:plugin",
    linkopts = [
        "-static-libgcc",
        "-Wl,--no-undefined",
    ],
)

tiercel_shared_library(
    name = "libtiercel_convert.so",
    srcs = [":libtiercel_lite.so"],  # The quantizer runs models.
    api = "//convert:c_api",
    linkopts = ["-Wl,--no-undefined"],
)

tiercel_shared_library(
    name = "libtiercel_text.so",
    srcs = [":libtiercel_lite.so"],
    api = "//text:c_api",
    linkopts = [
        "-static-libgcc",
        "-Wl,--no-undefined",
    ],
)

# The name is MegEngine's, so that programs which were linked with its library find this one.
tiercel_shared_library(
    name = "liblite_shared.so",
    srcs = [
        ":libtiercel_convert.so",
        ":libtiercel_lite.so",
    ],
    api = "//megengine_lite",
    linkopts = [
        "-static-libgcc",
        "-Wl,--no-undefined",
    ],
    exports = "megengine_lite.map",
)

tiercel_binary(
    name = "list_operators",
    srcs = ["list_operators.cc"],
    deps = [
        "//dnn/core",
        "//serialization/format:file_bytes",
        "//serialization/format:reader",
    ],
)
