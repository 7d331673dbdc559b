load("//build_rules:defs.bzl", "tiercel_cuda_fatbin", "tiercel_runtime_library")

package(default_visibility = ["//dnn/cuda:__subpackages__"])

exports_files(["fault_record.h"])

tiercel_cuda_fatbin(
    name = "empty_kernel",
    src = "empty_kernel.cu",
    archs = ["90a"],
    # Every later GPU needs it too, in every build.
    copts = ["-gencode=arch=compute_90,code=compute_90"],
    symbol = "kEmptyKernel",
)

tiercel_runtime_library(
    name = "runtime",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = [
        ":empty_kernel",
        "//dnn/core",
        "@cuda//:headers",
        "@deps//:xxhash",
    ],
)
