load("//build_rules:defs.bzl", "tiercel_runtime_library")

package(default_visibility = ["//dnn/cuda:__subpackages__"])

exports_files(["fault_record.h"])

tiercel_runtime_library(
    name = "runtime",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = [
        "//dnn/core",
        "//dnn/core:revisable_replay",
        "@cuda//:headers",
        "@deps//:xxhash",
    ],
)
