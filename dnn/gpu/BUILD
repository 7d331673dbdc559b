load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

BACKENDS = [
    "//dnn/cuda:__subpackages__",
    "//dnn/vulkan:__subpackages__",
]

tiercel_runtime_library(
    name = "gpu",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "plugin.cc",
            "settings.cc",
            "staging.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "plugin.h",
            "settings.h",
            "staging.h",
        ],
    ),
    visibility = BACKENDS,
    deps = [
        "//dnn/core",
        "//dnn/platform",
        "//dnn/platform:private_files",
        "@deps//:xxhash",
    ],
)

tiercel_runtime_library(
    name = "plugin",
    srcs = ["plugin.cc"],
    hdrs = ["plugin.h"],
    visibility = BACKENDS,
    deps = [
        "//dnn/core",
        "//dnn/core:interface_hash",
    ],
)

tiercel_runtime_library(
    name = "settings",
    srcs = ["settings.cc"],
    hdrs = ["settings.h"],
    visibility = BACKENDS,
    deps = [
        "//dnn/core",
        "//dnn/platform:process",
    ],
)

tiercel_runtime_library(
    name = "staging",
    srcs = ["staging.cc"],
    hdrs = ["staging.h"],
    visibility = ["//lite:__subpackages__"],
    deps = ["//dnn/core"],
)

tiercel_test(
    name = "staging_test",
    srcs = ["staging_test.cc"],
    deps = [":staging"],
)

tiercel_test(
    name = "gpu_test",
    srcs = ["gpu_test.cc"],
    deps = [":gpu"],
)

exports_files(
    ["walk_params.h"],
    visibility = ["//dnn/cuda:__subpackages__"],
)
