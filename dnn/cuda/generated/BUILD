load("//build_rules:defs.bzl", "tiercel_runtime_library")
load("//dnn/cuda/runtime:includes.bzl", "nvrtc_includes")

# For the generated kernels of other folders.
filegroup(
    name = "basics",
    srcs = [
        "device/elements.cuh",
        "device/entry.cuh",
        "device/scalar.cuh",
    ],
    visibility = ["//dnn/cuda:__subpackages__"],
)

nvrtc_includes(
    name = "includes",
    srcs = glob(["device/*"]) + ["//dnn/cuda/runtime:fault_record.h"],
    symbol = "kGeneratedIncludes",
)

tiercel_runtime_library(
    name = "generated",
    srcs = glob(["*.cc"]),
    hdrs = glob([
        "*.h",
        "device/*.h",
    ]),
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        ":includes",
        "//dnn/core",
        "//dnn/cuda/runtime",
    ],
)
