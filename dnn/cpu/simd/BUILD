load("//build_rules:defs.bzl", "tiercel_runtime_library")

package(default_visibility = ["//dnn/cpu:__pkg__"])

AVX2 = [
    "-mavx2",
    "-mfma",
    "-mf16c",
    "-mbmi",
    "-mbmi2",
    # Highway would otherwise demand AES and CLMUL, which the microkernels do not use.
    "-DHWY_DISABLE_PCLMUL_AES",
]

# Name: lanes, flags. instruction_sets.cc checks the processor for the same features.
INSTRUCTION_SETS = {
    "baseline": (4, []),
    "avx2": (8, AVX2),
    "avx512": (
        16,
        AVX2 + [
            "-mavx512f",
            "-mavx512bw",
            "-mavx512cd",
            "-mavx512dq",
            "-mavx512vl",
        ],
    ),
    "emulated": (
        16,
        [
            "-DTIERCEL_EMULATE_VECTORS",
            "-Og",
            "-Wno-psabi",
        ],
    ),
}

[
    tiercel_runtime_library(
        name = name,
        testonly = name == "emulated",
        srcs = ["microkernels.cc"] + glob(
            ["*.h"],
            exclude = ["microkernels.h"],
        ),
        hdrs = ["microkernels.h"],
        copts = flags + [
            "-DTIERCEL_ISA=" + name,
            "-DTIERCEL_LANES=%d" % lanes,
        ],
        deps = [
            "//dnn/core",
            "@deps//:highway",
        ],
    )
    for name, (lanes, flags) in INSTRUCTION_SETS.items()
]
