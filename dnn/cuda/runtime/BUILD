load("//build_rules:defs.bzl", "tiercel_runtime_library")

package(default_visibility = ["//dnn/cuda:__subpackages__"])

exports_files(["fault_record.h"])

tiercel_runtime_library(
    name = "runtime",
    srcs = [
        "device.cc",
        "driver.cc",
        "functions.cc",
        "graph_replay.cc",
        "launch_config.cc",
        "nvrtc.cc",
        "shared_library.cc",
        "source.cc",
        "stream.cc",
    ],
    hdrs = [
        "device.h",
        "driver.h",
        "families.h",
        "fault_record.h",
        "functions.h",
        "graph_replay.h",
        "launch_config.h",
        "nvrtc.h",
        "shared_library.h",
        "source.h",
        "stream.h",
    ],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = [
        "//dnn/core",
        "@cuda//:headers",
        "@deps//:xxhash",
    ],
)
