load("//build_rules:defs.bzl", "tiercel_library", "tiercel_runtime_library", "tiercel_test")

package(default_visibility = [
    "//convert:__subpackages__",
    "//dnn:__subpackages__",
    "//lite:__subpackages__",
    "//serialization:__subpackages__",
    "//tools:__subpackages__",
])

# What dnn/core does not need has a library of its own, below.
SEPARATE = [
    "calendar.h",
    "condition.h",
    "ctrl_c.*",
    "file_system.*",
    "private_files.*",
    "process.*",
    "small_pages.*",
]

# The other sources here are for POSIX systems, and have a twin in windows/ if the runtime uses them.
EVERYWHERE = [
    "fork_guard.cc",
    "processor.cc",
]

filegroup(
    name = "headers",
    srcs = glob(
        ["*.h"],
        exclude = SEPARATE,
    ),
)

tiercel_runtime_library(
    name = "platform",
    srcs = EVERYWHERE + select({
        "@platforms//os:windows": glob(
            ["windows/*"],
            exclude = [
                "windows/private_files.cc",
                "windows/process.cc",
            ],
        ) + ["condition.h"],
        "//conditions:default": glob(
            ["*.cc"],
            exclude = SEPARATE + EVERYWHERE + ["*_test.cc"],
        ),
    }),
    hdrs = [":headers"],
)

tiercel_runtime_library(
    name = "calendar",
    hdrs = ["calendar.h"],
    visibility = ["//text:__pkg__"],
)

tiercel_runtime_library(
    name = "condition",
    hdrs = ["condition.h"],
    deps = [":platform"],
)

tiercel_library(
    name = "ctrl_c",
    srcs = ["ctrl_c.cc"],
    hdrs = ["ctrl_c.h"],
    visibility = ["//python/native:__pkg__"],
)

tiercel_library(
    name = "file_system",
    srcs = ["file_system.cc"],
    hdrs = ["file_system.h"],
    deps = [":platform"],
)

tiercel_runtime_library(
    name = "private_files",
    srcs = select({
        "@platforms//os:windows": ["windows/private_files.cc"],
        "//conditions:default": ["private_files.cc"],
    }),
    hdrs = ["private_files.h"],
    deps = [":platform"],
)

tiercel_runtime_library(
    name = "process",
    srcs = select({
        "@platforms//os:windows": ["windows/process.cc"],
        "//conditions:default": ["process.cc"],
    }),
    hdrs = ["process.h"],
)

tiercel_runtime_library(
    name = "small_pages",
    srcs = ["small_pages.cc"],
    hdrs = ["small_pages.h"],
    visibility = ["//text/generation:__pkg__"],
)

tiercel_test(
    name = "platform_test",
    srcs = glob(["*_test.cc"]),
    deps = [":platform"],
)
