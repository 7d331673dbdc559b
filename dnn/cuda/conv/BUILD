load("//build_rules:defs.bzl", "tiercel_cuda_fatbin")
load("//dnn/cuda/jit:kernels.bzl", "cuda_operator")

cuda_operator(
    name = "conv",
    nvcc_only = ["sm90_*"],
    users = [
        "//dnn/cuda/gemm",
        "//dnn/cuda/gemm/benchmark",
        "//dnn/cuda/testing",
    ],
    deps = [
        ":sm90_stem_bfloat16",
        ":sm90_stem_float16",
        ":sm90_stem_int8",
        ":sm90_stem_uint8",
        "//dnn/cuda/elementwise",
        "//dnn/cuda/gemm",
        "//dnn/cuda/pool",
        "//dnn/cuda/quantization",
        "//dnn/cuda/vendor",
        "@deps//:xxhash",
    ],
)

BFLOAT16 = "-DTIERCEL_HOPPER_BFLOAT16"

INT8 = "-DTIERCEL_HOPPER_BYTES=s8"

UINT8 = "-DTIERCEL_HOPPER_BYTES=u8"

[
    tiercel_cuda_fatbin(
        name = name,
        src = src,
        hdrs = [
            "sm90_stem.cuh",
            "sm90_stem_params.h",
            "//dnn/cuda/gemm:sm90_headers",
        ],
        archs = ["90a"],
        copts = copts,
        symbol = symbol,
    )
    for name, symbol, src, copts in [
        ("sm90_stem_float16", "kStemFloat16", "sm90_stem.cu", []),
        (
            "sm90_stem_bfloat16",
            "kStemBFloat16",
            "sm90_stem.cu",
            [BFLOAT16],
        ),
        (
            "sm90_stem_int8",
            "kStemInt8",
            "sm90_stem_int8.cu",
            [INT8],
        ),
        (
            "sm90_stem_uint8",
            "kStemUint8",
            "sm90_stem_int8.cu",
            [UINT8],
        ),
    ]
]
