# The BUILD file of @cuda. With no toolkit, whatever depends on these targets is skipped.

load(":paths.bzl", "CUDA_PREFIX", "NEEDS_CUDA")

package(default_visibility = ["//visibility:public"])

filegroup(
    name = "nvcc",
    srcs = ["bin/nvcc"] if CUDA_PREFIX else [],
    target_compatible_with = NEEDS_CUDA,
)

# The toolkit's and cuDNN's headers. Nothing is linked: the backend opens the libraries itself.
cc_library(
    name = "headers",
    hdrs = glob([
        "include/*.h",
        "include/*.hpp",
        "include/crt/*",
        "include/nv/**",
    ]),
    includes = ["include"],
    target_compatible_with = NEEDS_CUDA,
)

# Lets a test's dlopen find the toolkit's libraries, such as NVRTC, which needs no GPU.
cc_library(
    name = "library_path",
    linkopts = ["-Wl,-rpath,%s/lib64" % CUDA_PREFIX],
    target_compatible_with = NEEDS_CUDA,
)
