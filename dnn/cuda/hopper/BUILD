load("//build_rules:defs.bzl", "tiercel_cuda_fatbin", "tiercel_runtime_library", "tiercel_test")

package(default_visibility = [":__subpackages__"])

DEVICE_HEADERS = [
    "curves.cuh",
    "element.cuh",
    "epilogue.cuh",
    "finisher.cuh",
    "gemm.cuh",
    "main_loop.cuh",
    "operands.cuh",
    "params.h",
    "pipeline.cuh",
    "producers.cuh",
    "ptx.cuh",
    "stem.cuh",
    "tiles.h",
    "wgmma.cuh",
]

CORE_TILES = "-DTIERCEL_HOPPER_TILE_LIST=TIERCEL_HOPPER_CORE_TILES"

EXTRA_TILES = "-DTIERCEL_HOPPER_TILE_LIST=TIERCEL_HOPPER_EXTRA_TILES"

BFLOAT16 = "-DTIERCEL_HOPPER_BFLOAT16"

[
    tiercel_cuda_fatbin(
        name = name,
        src = src,
        hdrs = DEVICE_HEADERS,
        archs = ["90a"],
        copts = copts,
        symbol = symbol,
    )
    for name, symbol, src, copts in [
        (
            "gemm_float16",
            "kGemmFloat16",
            "gemm.cu",
            [CORE_TILES],
        ),
        (
            "gemm_extra",
            "kGemmExtra",
            "gemm.cu",
            [EXTRA_TILES],
        ),
        (
            "gemm_bfloat16",
            "kGemmBFloat16",
            "gemm.cu",
            [
                CORE_TILES,
                BFLOAT16,
            ],
        ),
        ("stem_float16", "kStemFloat16", "stem.cu", []),
        (
            "stem_bfloat16",
            "kStemBFloat16",
            "stem.cu",
            [BFLOAT16],
        ),
    ]
]

BYTE_TILES = "-DTIERCEL_HOPPER_TILE_LIST=TIERCEL_HOPPER_BYTE_TILES"

FLOAT8_TILES = "-DTIERCEL_HOPPER_TILE_LIST=TIERCEL_HOPPER_FLOAT8_TILES"

INT8 = "-DTIERCEL_HOPPER_BYTES=s8"

UINT8 = "-DTIERCEL_HOPPER_BYTES=u8"

[
    tiercel_cuda_fatbin(
        name = name,
        src = src,
        hdrs = DEVICE_HEADERS + [
            "quantized_params.h",
            "quantized_slab.cuh",
        ],
        archs = ["90a"],
        copts = copts,
        symbol = symbol,
    )
    for name, symbol, src, copts in [
        (
            "gemm_int8",
            "kGemmInt8",
            "quantized.cu",
            [
                BYTE_TILES,
                INT8,
            ],
        ),
        (
            "gemm_uint8",
            "kGemmUint8",
            "quantized.cu",
            [
                BYTE_TILES,
                UINT8,
            ],
        ),
        (
            "gemm_float8",
            "kGemmFloat8",
            "quantized.cu",
            [
                FLOAT8_TILES,
                "-DTIERCEL_HOPPER_FLOAT8",
            ],
        ),
        (
            "stem_int8",
            "kStemInt8",
            "byte_stem.cu",
            [INT8],
        ),
        (
            "stem_uint8",
            "kStemUint8",
            "byte_stem.cu",
            [UINT8],
        ),
    ]
]

# What needs no GPU and no toolkit.
tiercel_runtime_library(
    name = "planning",
    srcs = [
        "cost_model.cc",
        "packing.cc",
        "schedule.cc",
    ],
    hdrs = [
        "cost_model.h",
        "packing.h",
        "params.h",
        "quantized_params.h",
        "schedule.h",
        "shape.h",
        "tiles.h",
    ],
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        "//dnn/core",
        "//dnn/cuda/quantized:peeler",
    ],
)

tiercel_runtime_library(
    name = "hopper",
    srcs = [
        "algorithms.cc",
        "catalog.cc",
        "gemm_functions.cc",
        "gemm_launch.cc",
        "launch.cc",
        "plan_choice.cc",
        "quantized_epilogue.cc",
        "stem_launch.cc",
        "step.cc",
        "tensor_map.cc",
    ],
    hdrs = [
        "algorithms.h",
        "catalog.h",
        "gemm_functions.h",
        "gemm_launch.h",
        "launch.h",
        "plan_choice.h",
        "quantized_epilogue.h",
        "stem_launch.h",
        "step.h",
        "tensor_map.h",
    ],
    visibility = ["//dnn/cuda:__subpackages__"],
    deps = [
        ":gemm_bfloat16",
        ":gemm_extra",
        ":gemm_float16",
        ":gemm_float8",
        ":gemm_int8",
        ":gemm_uint8",
        ":planning",
        ":stem_bfloat16",
        ":stem_float16",
        ":stem_int8",
        ":stem_uint8",
        "//dnn/core",
        "//dnn/cuda/quantized:peeler",
        "//dnn/cuda/runtime",
        "@deps//:xxhash",
    ],
)

tiercel_test(
    name = "hopper_test",
    srcs = [
        "kernels_test.cc",
        "planning_test.cc",
    ],
    tags = ["gpu"],
    deps = [
        ":hopper",
        ":planning",
        "//dnn/core",
        "//dnn/cuda/quantized:cases",
        "//dnn/cuda/runtime",
        "//dnn/cuda/testing",
        "//dnn/testing",
    ],
)
