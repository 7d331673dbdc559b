load("//dnn/cuda/jit:kernels.bzl", "cuda_operator")

cuda_operator(name = "recurrent")
