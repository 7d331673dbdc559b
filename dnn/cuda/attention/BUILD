load("//dnn/cuda/jit:kernels.bzl", "cuda_operator")

cuda_operator(
    name = "attention",
    users = ["//dnn/cuda/testing"],
    deps = ["//dnn/cuda/quantization"],
)
