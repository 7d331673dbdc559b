load("//build_rules:defs.bzl", "tiercel_runtime_library")

package(default_visibility = ["//dnn/cuda:__subpackages__"])

tiercel_runtime_library(
    name = "device",
    hdrs = glob(["*.h"]),
    textual_hdrs = glob(["*.cuh"]),
    deps = ["//dnn/gpu"],
)

filegroup(
    name = "nvrtc_sources",
    srcs = glob([
        "*.cuh",
        "*.h",
    ]) + ["//dnn/gpu:walk_params.h"],
)

# nvcc can compile only these: the others leave out __device__, as NVRTC allows.
filegroup(
    name = "nvcc_headers",
    srcs = [
        "basics.h",
        "elements.cuh",
        "ptx.cuh",
        "sm90_ptx.cuh",
        "sm90_tf32.cuh",
    ],
)
