# The BUILD file of @deps. Libraries are linked statically where conda-forge has an archive.

load("@tiercel//build_rules:generators.bzl", "tiercel_lite_proto")

package(default_visibility = ["//visibility:public"])

exports_files([
    "bin/clang-tidy",
    "bin/flatc",
    "bin/protoc",
])

filegroup(
    name = "compiler",
    srcs = glob(["bin/*-conda-linux-gnu-gcc"]),
)

[
    alias(
        name = name,
        actual = select({
            "@platforms//cpu:aarch64": "@arm64//:" + name,
            "//conditions:default": ":installed_" + name,
        }),
    )
    for name in [
        "gtest",
        "gtest_main",
    ]
]

cc_library(
    name = "installed_gtest",
    hdrs = glob([
        "include/gmock/**",
        "include/gtest/**",
    ]),
    includes = ["include"],
    linkopts = [
        "-lgmock",
        "-lgtest",
    ],
)

cc_library(
    name = "spirv",
    hdrs = [
        "spirv/include/spirv/unified1/GLSL.std.450.h",
        "spirv/include/spirv/unified1/spirv.hpp",
    ],
    includes = ["spirv/include"],
)

cc_library(
    name = "vulkan",
    hdrs = glob(["vk_video/include/vk_video/*.h"]) + [
        "vulkan/include/vulkan/vk_platform.h",
        "vulkan/include/vulkan/vulkan_core.h",
    ],
    defines = ["VK_NO_PROTOTYPES"],
    includes = [
        "vk_video/include",
        "vulkan/include",
    ],
)

cc_library(
    name = "installed_gtest_main",
    linkopts = ["-lgtest_main"],
    deps = [":installed_gtest"],
)

# Headers only: each source is compiled for one instruction set.
cc_library(
    name = "highway",
    hdrs = glob(["include/hwy/**"]),
    includes = ["include"],
)

cc_library(
    name = "flatbuffers",
    hdrs = glob(["include/flatbuffers/**"]),
    includes = ["include"],
)

cc_library(
    name = "abseil",
    hdrs = glob(["include/absl/**"]),
    includes = ["include"],
    linkopts = ["-l:" + path.removeprefix("lib/") for path in glob(
        ["lib/libabsl_*.so"],
        exclude = [
            "lib/libabsl_*test*",
            "lib/libabsl_*mock*",
            "lib/libabsl_*matchers*",
        ],
    )],
)

# The lite runtime.
cc_library(
    name = "protobuf",
    hdrs = glob([
        "include/google/protobuf/**",
        "include/utf8_*.h",
    ]),
    includes = ["include"],
    linkopts = [
        "-l:libprotobuf-lite.a",
        "-l:libutf8_validity.a",
    ],
    deps = [":abseil"],
)

tiercel_lite_proto(
    name = "onnx_proto",
    src = "onnx/onnx-ml.proto",
)

cc_library(
    name = "xxhash",
    hdrs = ["include/xxhash.h"],
    defines = ["XXH_INLINE_ALL"],
    includes = ["include"],
)

# For SHA-1. OpenSSL comes only as a shared library, whose name a host's own copy would share.
cc_library(
    name = "md",
    hdrs = ["include/sha1.h"],
    includes = ["include"],
    linkopts = ["-l:libmd.a"],
)

cc_library(
    name = "dlpack",
    hdrs = ["include/dlpack/dlpack.h"],
    includes = ["include"],
)

cc_library(
    name = "cli11",
    hdrs = glob(["include/CLI/**"]),
    includes = ["include"],
)

cc_library(
    name = "json",
    hdrs = glob(["include/nlohmann/**"]),
    includes = ["include"],
)

# The server's sockets, HTTP and JSON, with the parts of Boost that they include.
cc_library(
    name = "boost",
    hdrs = glob(["boost/boost/**"]),
    includes = ["boost"],
)

cc_library(
    name = "prometheus",
    srcs = ["prometheus/lib/libprometheus-cpp-core.so.1.3"],
    hdrs = glob(["prometheus/include/**"]),
    includes = ["prometheus/include"],
)

cc_library(
    name = "pcre2",
    srcs = ["text/lib/libpcre2-8.so.0"],
    hdrs = ["text/include/pcre2.h"],
    defines = ["PCRE2_CODE_UNIT_WIDTH=8"],
    strip_include_prefix = "text/include",
)

cc_library(
    name = "utf8proc",
    srcs = ["text/lib/libutf8proc.so.3"],
    hdrs = ["text/include/utf8proc.h"],
    strip_include_prefix = "text/include",
)

cc_library(
    name = "mbedtls",
    srcs = ["ciphers/lib/libmbedcrypto.a"],
    hdrs = glob([
        "ciphers/include/mbedtls/*.h",
        "ciphers/include/psa/*.h",
    ]),
    includes = ["ciphers/include"],
)

cc_library(
    name = "zlib",
    hdrs = [
        "include/zconf.h",
        "include/zlib.h",
    ],
    includes = ["include"],
    linkopts = ["-l:libz.a"],
)

cc_library(
    name = "png",
    hdrs = [
        "include/png.h",
        "include/pngconf.h",
        "include/pnglibconf.h",
    ],
    includes = ["include"],
    linkopts = ["-l:libpng16.a"],
    deps = [":zlib"],
)

# Both the TurboJPEG and the libjpeg interface.
cc_library(
    name = "jpeg",
    hdrs = [
        "include/jconfig.h",
        "include/jerror.h",
        "include/jmorecfg.h",
        "include/jpeglib.h",
        "include/turbojpeg.h",
    ],
    includes = ["include"],
    linkopts = ["-l:libturbojpeg.a"],
)

cc_library(
    name = "exif",
    hdrs = glob(["include/libexif/**"]),
    includes = ["include"],
    linkopts = ["-lexif"],
)

cc_library(
    name = "miniz",
    hdrs = glob(["include/miniz/*.h"]),
    includes = ["include"],
    linkopts = ["-lminiz"],
)

# nanobind's runtime, compiled for each of the Python extension's two modules.
[
    cc_library(
        name = "nanobind_" + abi,
        srcs = ["nanobind/src/nb_combined.cpp"],
        hdrs = glob([
            "nanobind/ext/**/*.h",
            "nanobind/include/**/*.h",
            python + "/**/*.h",
        ]),
        copts = [
            "-fno-strict-aliasing",
            "-w",
        ],
        # A domain of its own shares no types or settings with the other extensions of a process.
        defines = ["NB_DOMAIN=tiercel"] + defines,
        includes = [
            "nanobind/ext/robin_map/include",
            "nanobind/include",
            python,
        ],
        linkstatic = True,
        local_defines = ["NB_COMPACT_ASSERTIONS"],
        textual_hdrs = glob(["nanobind/src/*"]),
    )
    for abi, python, defines in [
        ("cp311", "python3.11", []),
        (
            "abi3",
            "python3.12",
            ["Py_LIMITED_API=0x030C0000"],
        ),
    ]
]
