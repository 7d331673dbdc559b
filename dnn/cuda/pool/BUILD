load("//dnn/cuda/jit:kernels.bzl", "cuda_operator")

cuda_operator(
    name = "pool",
    users = ["//dnn/cuda/conv"],
    deps = ["//dnn/cuda/quantization"],
)
