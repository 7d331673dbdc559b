"""Rules that generate C++ from schemas and data files."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def tiercel_flatbuffer(name, src, flatc_args = [], **kwargs):
    """A header-only library: `x.fbs` gives `x_generated.h`, with scoped enums.

    Args:
      name: The library's name.
      src: The schema.
      flatc_args: Further arguments for flatc.
      **kwargs: Passed to the library.
    """
    header = src.removesuffix(".fbs") + "_generated.h"
    native.genrule(
        name = name + "_flatc",
        srcs = [src],
        outs = [header],
        cmd = " ".join(
            ["$(location @deps//:bin/flatc) --cpp --cpp-std c++17 --scoped-enums"] +
            ["--warnings-as-errors"] + flatc_args + ["-o $(@D) $<"],
        ),
        tools = ["@deps//:bin/flatc"],
    )
    native.cc_library(name = name, hdrs = [header], deps = ["@deps//:flatbuffers"], **kwargs)

def tiercel_lite_proto(name, src):
    """A library for a schema that asks for the lite runtime: `a/x.proto` gives `a/x.pb.h`.

    Args:
      name: The library's name.
      src: The schema, one folder below the root of its repository.
    """
    stem = src.removesuffix(".proto")
    native.genrule(
        name = name + "_protoc",
        srcs = [src],
        outs = [stem + ".pb.h", stem + ".pb.cc"],
        cmd = "$(location @deps//:bin/protoc) -I$$(dirname $$(dirname $<)) --cpp_out=$(RULEDIR) $<",
        tools = ["@deps//:bin/protoc"],
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        copts = ["-O1", "-w"],
        includes = ["."],
        deps = ["@deps//:protobuf"],
    )

_EMBED_HEADER = """#pragma once

#include <cstddef>

namespace {namespace} {{

// The bytes of {file}, aligned to 64 and followed by a zero that the size leaves out.
extern const char {symbol}[] __asm__("{label}");
extern const std::size_t {symbol}Size __asm__("{label}_size");

}}  // namespace {namespace}
"""

_EMBED_ASSEMBLY = """
  .section .rodata.{label},"a"
  .globl {label}, {label}_size
  .hidden {label}, {label}_size
  .balign 64
{label}:
  .incbin "{path}"
1:
  .byte 0
  .balign 8
{label}_size:
  .quad 1b - {label}
  .section .note.GNU-stack,"",%progbits
"""

def _embed(ctx):
    fields = {
        "file": ctx.file.src.basename,
        "label": "embedded_%s_%s" % (ctx.attr.namespace.replace("::", "_"), ctx.attr.symbol),
        "namespace": ctx.attr.namespace,
        "path": ctx.file.src.path,
        "symbol": ctx.attr.symbol,
    }
    ctx.actions.write(ctx.outputs.header, _EMBED_HEADER.format(**fields))
    assembly = ctx.actions.declare_file(ctx.label.name + ".s")
    ctx.actions.write(assembly, _EMBED_ASSEMBLY.format(**fields))

    # An action of our own, because a C++ action would not notice that the embedded file changed.
    toolchain = find_cpp_toolchain(ctx)
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = ["-c", assembly.path, "-o", ctx.outputs.object.path],
        inputs = depset([assembly, ctx.file.src], transitive = [toolchain.all_files]),
        outputs = [ctx.outputs.object],
        mnemonic = "Embed",
    )

_embed_rule = rule(
    implementation = _embed,
    attrs = {
        "header": attr.output(),
        "namespace": attr.string(),
        "object": attr.output(),
        "src": attr.label(allow_single_file = True),
        "symbol": attr.string(),
    },
    toolchains = use_cpp_toolchain(),
)

def tiercel_embed(name, src, symbol, namespace = "tiercel", **kwargs):
    """A library whose header `NAME.h` declares a file's bytes as `SYMBOL` and `SYMBOLSize`.

    Args:
      name: The library's name.
      src: The file to embed.
      symbol: The array's name, such as `kPrelude`.
      namespace: The array's namespace.
      **kwargs: Passed to the library.
    """
    _embed_rule(
        name = name + "_embed",
        header = name + ".h",
        namespace = namespace,
        object = name + ".pic.o",
        src = src,
        symbol = symbol,
    )
    native.cc_library(
        name = name,
        srcs = [name + ".pic.o"],
        hdrs = [name + ".h"],
        linkstatic = True,
        **kwargs
    )
