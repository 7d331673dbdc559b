load("//dnn/cuda/jit:kernels.bzl", "cuda_operator")

cuda_operator(
    name = "elementwise",
    users = [
        "//dnn/cuda/conv",
        "//dnn/cuda/gemm",
    ],
)
