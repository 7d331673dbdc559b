load("//build_rules:defs.bzl", "tiercel_cuda_fatbin", "tiercel_runtime_library", "tiercel_test")

package(default_visibility = ["//dnn/cuda:__subpackages__"])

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
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//dnn/gpu:settings"],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = [
        ":empty_kernel",
        "//dnn/core",
        "//dnn/cuda/device",
        "//dnn/gpu",
        "//dnn/platform",
        "//dnn/platform:condition",
        "//dnn/platform:process",
        "@cuda//:headers",
        "@deps//:xxhash",
    ],
)

tiercel_test(
    name = "runtime_test",
    srcs = glob(["*_test.cc"]),
    data = ["//dnn/cuda/testing:libstand_in.so"],
    deps = [
        ":runtime",
        "//dnn/cuda/jit",
        "//dnn/cuda/testing",
        "//dnn/cuda/vendor",
        "//dnn/testing",
    ],
)
