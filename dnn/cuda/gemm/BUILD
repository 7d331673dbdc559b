load("//build_rules:defs.bzl", "tiercel_cuda_fatbin")
load("//dnn/cuda/jit:kernels.bzl", "cuda_operator")

cuda_operator(
    name = "gemm",
    nvcc_only = ["sm90_*"],
    test_deps = ["//dnn/cuda/conv"],
    users = [
        "//dnn/cuda/conv",
        "//dnn/cuda/gemm/benchmark",
    ],
    deps = [
        ":sm90_gemm_bfloat16",
        ":sm90_gemm_extra",
        ":sm90_gemm_float16",
        ":sm90_gemm_float32",
        ":sm90_gemm_float8",
        ":sm90_gemm_int8",
        ":sm90_gemm_uint8",
        "//dnn/core:extended_epilogue",
        "//dnn/core:weight_blocks",
        "//dnn/cuda/elementwise",
        "//dnn/cuda/quantization",
        "//dnn/cuda/vendor",
        "@deps//:xxhash",
    ],
)

filegroup(
    name = "sm90_headers",
    srcs = glob(
        [
            "sm90_*.cuh",
            "sm90_*params.h",
        ],
        exclude = ["sm90_float32_products.cuh"],
    ) + [
        "sm90_tiles.h",
        "//dnn/cuda/device:nvcc_headers",
    ],
    visibility = ["//dnn/cuda/conv:__pkg__"],
)

CORE_TILES = "-DTIERCEL_HOPPER_TILE_LIST=TIERCEL_HOPPER_CORE_TILES"

EXTRA_TILES = "-DTIERCEL_HOPPER_TILE_LIST=TIERCEL_HOPPER_EXTRA_TILES"

BYTE_TILES = "-DTIERCEL_HOPPER_TILE_LIST=TIERCEL_HOPPER_BYTE_TILES"

FLOAT8_TILES = "-DTIERCEL_HOPPER_TILE_LIST=TIERCEL_HOPPER_FLOAT8_TILES"

BFLOAT16 = "-DTIERCEL_HOPPER_BFLOAT16"

INT8 = "-DTIERCEL_HOPPER_BYTES=s8"

UINT8 = "-DTIERCEL_HOPPER_BYTES=u8"

FLOAT8 = "-DTIERCEL_HOPPER_FLOAT8"

[
    tiercel_cuda_fatbin(
        name = name,
        src = src,
        hdrs = [":sm90_headers"],
        archs = ["90a"],
        copts = copts,
        symbol = symbol,
    )
    for name, symbol, src, copts in [
        (
            "sm90_gemm_float16",
            "kGemmFloat16",
            "sm90_gemm.cu",
            [CORE_TILES],
        ),
        (
            "sm90_gemm_extra",
            "kGemmExtra",
            "sm90_gemm.cu",
            [EXTRA_TILES],
        ),
        (
            "sm90_gemm_bfloat16",
            "kGemmBFloat16",
            "sm90_gemm.cu",
            [
                CORE_TILES,
                BFLOAT16,
            ],
        ),
        (
            "sm90_gemm_int8",
            "kGemmInt8",
            "sm90_gemm_quantized.cu",
            [
                BYTE_TILES,
                INT8,
            ],
        ),
        (
            "sm90_gemm_uint8",
            "kGemmUint8",
            "sm90_gemm_quantized.cu",
            [
                BYTE_TILES,
                UINT8,
            ],
        ),
        (
            "sm90_gemm_float8",
            "kGemmFloat8",
            "sm90_gemm_quantized.cu",
            [
                FLOAT8_TILES,
                FLOAT8,
            ],
        ),
    ]
]

tiercel_cuda_fatbin(
    name = "sm90_gemm_float32",
    src = "sm90_gemm.cu",
    hdrs = [
        "float32_weights.cuh",
        "sm90_float32_products.cuh",
        ":sm90_headers",
    ],
    archs = ["90a"],
    copts = [
        "-DTIERCEL_HOPPER_TILE_LIST=TIERCEL_HOPPER_FLOAT32_TILES",
        "-DTIERCEL_HOPPER_FLOAT32",
    ],
    symbol = "kGemmFloat32",
)
