load("//build_rules:defs.bzl", "tiercel_library")

# What the importers share: a language for composing core operators, and compositions in it.
tiercel_library(
    name = "lowering",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "blocker_collector.cc",
            "foreign_files.cc",
            "paged_ports.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "blocker_collector.h",
            "foreign_files.h",
            "paged_ports.h",
        ],
    ),
    # Lowerings run once a node, so inlining would buy only size and compile time.
    copts = [
        "-O1",
        "-fno-inline-functions",
    ],
    visibility = [
        "//convert:__pkg__",
        "//convert/quantize:__pkg__",
        "//convert/text:__pkg__",
        "//serialization:__subpackages__",
    ],
    deps = [
        "//dnn/core",
        "//dnn/platform:file_system",
        "//graph/ir",
        "//serialization/format:file_bytes",
    ],
)

tiercel_library(
    name = "blocker_collector",
    srcs = ["blocker_collector.cc"],
    hdrs = ["blocker_collector.h"],
    copts = ["-O1"],
    visibility = [
        "//convert:__pkg__",
        "//serialization:__subpackages__",
    ],
    deps = [":lowering"],
)

tiercel_library(
    name = "paged_ports",
    srcs = ["paged_ports.cc"],
    hdrs = ["paged_ports.h"],
    copts = ["-O1"],
    visibility = [
        "//convert:__pkg__",
        "//serialization/huggingface:__pkg__",
    ],
    deps = [":lowering"],
)

tiercel_library(
    name = "foreign_files",
    srcs = ["foreign_files.cc"],
    hdrs = ["foreign_files.h"],
    visibility = [
        "//convert/samples:__pkg__",
        "//serialization:__subpackages__",
    ],
)
