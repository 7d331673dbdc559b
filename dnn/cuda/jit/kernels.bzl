"""Builds a folder of CUDA kernels, and embeds the device code that NVRTC compiles at run time."""

load("//build_rules:defs.bzl", "tiercel_library", "tiercel_runtime_library")

def cuda_operator(name, deps = [], users = [], nvcc_only = [], test_deps = []):
    """The library of an operator's folder, its `nvrtc_sources` and its `tests`.

    Args:
      name: The folder's name.
      deps: What it needs beside the shared layers.
      users: The other packages that may depend on it, beside the list of algorithms.
      nvcc_only: Patterns of the device code that is compiled ahead of time, and so not embedded.
      test_deps: What its tests need beside the library and the fixtures.
    """
    tiercel_runtime_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc"]),
        hdrs = native.glob(["*.h"], allow_empty = True),
        textual_hdrs = native.glob(["*.cuh"], exclude = nvcc_only),
        visibility = [package + ":__pkg__" for package in ["//dnn/cuda"] + users],
        deps = deps + ["//dnn/core", "//dnn/cuda/device", "//dnn/cuda/jit", "//dnn/cuda/runtime", "//dnn/gpu"],
    )
    native.filegroup(
        name = "nvrtc_sources",
        srcs = native.glob(["*.cuh", "*params.h"], exclude = nvcc_only, allow_empty = True),
        visibility = ["//dnn/cuda:__pkg__"],
    )

    # All folders' tests make one program, because each program carries the whole backend.
    tiercel_library(
        name = "tests",
        testonly = True,
        srcs = native.glob(["*_test.cc"], allow_empty = True),
        copts = ["-O0", "-fno-rtti"],
        visibility = ["//dnn/cuda:__pkg__"],
        deps = test_deps + [":" + name, "//dnn/cuda/testing", "//dnn/testing"],
        alwayslink = True,
    )

_COMMAND = """(
echo '#pragma once'
echo '#include "dnn/gpu/source.h"'
echo 'inline constexpr tiercel::gpu::Include {symbol}[] = {{'
for file in $(SRCS); do
  printf '{{"%s", R"embedded(' $$file; cat $$file; echo ')embedded"}},'
done
echo '}};'
) > $@"""

def nvrtc_includes(name, srcs, symbol):
    """A library whose header `NAME.h` lists files for `AlgorithmList::includes`.

    Args:
      name: The library's name.
      srcs: The files, which generated kernels include by their paths from the checkout's root.
      symbol: The array's name.
    """
    native.genrule(
        name = name + "_text",
        srcs = srcs,
        outs = [name + ".h"],
        cmd = _COMMAND.format(symbol = symbol),
    )
    native.cc_library(name = name, hdrs = [name + ".h"], deps = ["//dnn/gpu"])
