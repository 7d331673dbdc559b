"""The macros that Tiercel's BUILD files use. Shared compiler flags are in toolchain/."""

load(":cuda.bzl", _tiercel_cuda_fatbin = "tiercel_cuda_fatbin")
load(":generators.bzl", _tiercel_embed = "tiercel_embed", _tiercel_flatbuffer = "tiercel_flatbuffer")

tiercel_cuda_fatbin = _tiercel_cuda_fatbin
tiercel_embed = _tiercel_embed
tiercel_flatbuffer = _tiercel_flatbuffer

def tiercel_library(name, **kwargs):
    """A library of the converter or the tools, which may use exceptions."""
    native.cc_library(name = name, linkstatic = True, **kwargs)

def tiercel_runtime_library(name, copts = [], **kwargs):
    """A library that ships in the runtime: no exceptions and no RTTI."""
    tiercel_library(name = name, copts = ["-fno-exceptions", "-fno-rtti"] + copts, **kwargs)

def tiercel_binary(name, linkopts = [], **kwargs):
    """A program. It carries its own libstdc++, since the machine's may be older."""
    native.cc_binary(
        name = name,
        linkopts = linkopts + ["-l:libstdc++.a", "-Wl,--exclude-libs,libstdc++.a"],
        **kwargs
    )

def tiercel_test(name, copts = [], deps = [], **kwargs):
    """A GoogleTest program. Tag it "gpu" if some of its tests need a GPU.

    Its own sources are not optimized, which halves their compile time, and have no RTTI, so that
    they can derive from the runtime's classes.
    """
    native.cc_test(
        name = name,
        copts = ["-O0", "-fno-rtti"] + copts,
        deps = deps + ["@deps//:gtest_main"],
        **kwargs
    )
