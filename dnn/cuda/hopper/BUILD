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

[
    tiercel_cuda_fatbin(
        name = name,
        src = "quantized.cu",
        hdrs = DEVICE_HEADERS + ["quantized_params.h"],
        archs = ["90a"],
        copts = ["-DTIERCEL_HOPPER_BYTES=" + ptx_type],
        symbol = symbol,
    )
    for name, symbol, ptx_type in [
        ("gemm_int8", "kGemmInt8", "s8"),
        ("gemm_uint8", "kGemmUint8", "u8"),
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
    deps = ["//dnn/core"],
)

tiercel_runtime_library(
    name = "hopper",
    srcs = [
        "algorithms.cc",
        "catalog.cc",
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
        ":gemm_int8",
        ":gemm_uint8",
        ":planning",
        ":stem_bfloat16",
        ":stem_float16",
        "//dnn/core",
        "//dnn/cuda/runtime",
        "@deps//:xxhash",
    ],
)

tiercel_test(
    name = "hopper_test",
    srcs = [
        "integer_cases.cc",
        "integer_cases.h",
        "kernels_test.cc",
        "planning_test.cc",
    ],
    tags = ["gpu"],
    deps = [
        ":hopper",
        ":planning",
        "//dnn/core",
        "//dnn/cuda/runtime",
        "//dnn/cuda/testing",
        "//dnn/testing",
    ],
)
