load("//build_rules:defs.bzl", "tiercel_runtime_library")

package(default_visibility = ["//dnn/cpu:__subpackages__"])

X86 = ["@platforms//cpu:x86_64"]

ARM = ["@platforms//cpu:aarch64"]

AVX2 = [
    "-mavx2",
    "-mfma",
    "-mf16c",
    "-mbmi",
    "-mbmi2",
    # Highway would otherwise demand AES and CLMUL, which the microkernels do not use.
    "-DHWY_DISABLE_PCLMUL_AES",
]

AVX512 = AVX2 + [
    "-mavx512f",
    "-mavx512bw",
    "-mavx512cd",
    "-mavx512dq",
    "-mavx512vl",
]

EMULATED = [
    "-DTIERCEL_EMULATE_VECTORS",
    "-Og",
    "-Wno-psabi",
]

INTEGERS = ["integer_gemm.cc"]

PAIRS = ["pair_gemm.cc"]

INNER_PRODUCT = ["inner_product.cc"]

ALL = INTEGERS + [
    "microkernels.cc",
    "typed_kernels.cc",
]

INTERFACES = [
    "block_weights.h",
    "inner_product.h",
    "integer_gemm.h",
    "microkernels.h",
    "number_types.h",
    "pair_gemm.h",
    "sme.h",
    "typed_kernels.h",
    "unroll.h",
]

# Name, processors, lanes, flags, sources. instruction_sets.cc checks for the same features.
INSTRUCTION_SETS = [
    ("baseline", [], 4, [], ALL),
    ("avx2", X86, 8, AVX2, ALL),
    (
        "avxvnni",
        X86,
        8,
        AVX2 + ["-mavxvnni"],
        INTEGERS,
    ),
    (
        "avx512",
        X86,
        16,
        AVX512,
        ALL + INNER_PRODUCT,
    ),
    (
        "vnni",
        X86,
        16,
        AVX512 + ["-mavx512vnni"],
        INTEGERS,
    ),
    (
        "bf16",
        X86,
        16,
        AVX512 + ["-mavx512bf16"],
        PAIRS,
    ),
    (
        "fp16",
        ARM,
        4,
        ["-march=armv8.2-a+fp16"],
        PAIRS,
    ),
    (
        "fp16fml",
        ARM,
        4,
        ["-march=armv8.2-a+fp16fml"],
        PAIRS,
    ),
    (
        "bfdot",
        ARM,
        4,
        [
            "-march=armv8.2-a+bf16",
            # A user's -mcpu may give the other sets this feature too, so it cannot choose the type.
            "-DTIERCEL_ARM_BF16",
        ],
        PAIRS,
    ),
    (
        "sme2",
        ARM,
        4,
        ["-march=armv8.2-a"],  # Its assembly names the extension.
        ["sme.cc"],
    ),
    (
        "dotprod",
        ARM,
        4,
        ["-march=armv8.2-a+dotprod"],
        INTEGERS,
    ),
    (
        "i8mm",
        ARM,
        4,
        ["-march=armv8.2-a+dotprod+i8mm"],
        INTEGERS,
    ),
    (
        "emulated",
        [],
        16,
        EMULATED,
        ALL + INNER_PRODUCT + PAIRS,
    ),
]

[
    tiercel_runtime_library(
        name = name,
        testonly = name == "emulated",
        srcs = sources + glob(
            ["*.h"],
            exclude = INTERFACES,
        ),
        hdrs = INTERFACES,
        copts = flags + [
            "-DTIERCEL_ISA=" + name,
            "-DTIERCEL_LANES=%d" % lanes,
            # Only MulAdd fuses, so that quantized results are the same on every processor.
            "-ffp-contract=off",
            # Lets GCC vectorise loops that choose between floats. Nothing reads the exceptions.
            "-fno-trapping-math",
        ] + select({
            # GCC would otherwise move so many loads up that a tile's accumulators spill.
            "@platforms//cpu:aarch64": ["-fno-schedule-insns"],
            "//conditions:default": [],
        }),
        target_compatible_with = processors,
        deps = [
            "//dnn/core",
            "//dnn/selection",
            "@deps//:highway",
        ] + select({
            "@platforms//cpu:aarch64": [] if name == "sme2" else [":sme2"],
            "//conditions:default": [],
        }),
    )
    for name, processors, lanes, flags, sources in INSTRUCTION_SETS
]
