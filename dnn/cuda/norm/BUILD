load("//dnn/cuda/jit:kernels.bzl", "cuda_operator")

cuda_operator(
    name = "norm",
    users = ["//dnn/cuda/testing"],
    deps = ["//dnn/cuda/quantization"],
)
