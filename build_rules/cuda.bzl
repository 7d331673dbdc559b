"""Compiles CUDA sources to fat binaries that the backend loads through the driver."""

load("@cuda//:paths.bzl", "CUDA_PREFIX", "NEEDS_CUDA")
load("@deps//:paths.bzl", "NATIVE_PREFIX")
load(":generators.bzl", "tiercel_embed")

_ALL_ARCHS = ["80", "86", "89", "90", "100", "120"]
_QUICK_ARCH = "90"

_FlagInfo = provider("The value of a command-line flag.", fields = ["value"])

bool_flag = rule(
    implementation = lambda ctx: _FlagInfo(value = ctx.build_setting_value),
    build_setting = config.bool(flag = True),
)

def _gencode_flags(archs, build_all):
    if not build_all:
        archs = [_QUICK_ARCH] if _QUICK_ARCH in archs else archs[:1]
    flags = ["-gencode=arch=compute_{0},code=sm_{0}".format(arch) for arch in archs]

    # PTX lets the driver serve newer GPUs. Code for an "a" architecture runs nowhere else.
    if build_all and not archs[-1].endswith("a"):
        flags.append("-gencode=arch=compute_{0},code=compute_{0}".format(archs[-1]))
    return flags

def _fatbin(ctx):
    fatbin = ctx.actions.declare_file(ctx.label.name + ".fatbin")
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    args = ctx.actions.args()
    args.add_all(["-fatbin", "-std=c++20", "-O3", "-DNDEBUG", "--expt-relaxed-constexpr"])
    args.add_all(["-Werror", "all-warnings", "-I.", "-I" + ctx.bin_dir.path])
    args.add("-ccbin", NATIVE_PREFIX + "/bin/x86_64-conda-linux-gnu-g++")
    args.add_all(context.system_includes, before_each = "-isystem")
    args.add_all(context.defines, format_each = "-D%s")
    args.add_all(_gencode_flags(ctx.attr.archs, ctx.attr._all_archs[_FlagInfo].value))
    args.add_all(ctx.attr.copts + [ctx.file.src, "-o", fatbin])
    ctx.actions.run(
        executable = CUDA_PREFIX + "/bin/nvcc",
        arguments = [args],
        inputs = depset(
            [ctx.file.src] + ctx.files.hdrs + ctx.files._nvcc,
            transitive = [context.headers],
        ),
        outputs = [fatbin],
        mnemonic = "Nvcc",
        progress_message = "Compiling %{input} with nvcc",
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([fatbin]))

_fatbin_rule = rule(
    implementation = _fatbin,
    attrs = {
        "archs": attr.string_list(),
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = True),
        "src": attr.label(allow_single_file = [".cu"]),
        "_all_archs": attr.label(default = "//build_rules:all_cuda_archs"),
        "_nvcc": attr.label(default = "@cuda//:nvcc"),
    },
)

def tiercel_cuda_fatbin(
        name,
        src,
        symbol,
        namespace = "tiercel::cuda",
        hdrs = [],
        deps = [],
        archs = _ALL_ARCHS,
        copts = [],
        **kwargs):
    """Compiles a `.cu` file and embeds the fat binary, as `tiercel_embed` does.

    Args:
      name: The library's name; its header is `NAME.h`.
      src: The CUDA source.
      symbol: The array's name.
      namespace: The array's namespace.
      hdrs: Headers that `src` includes.
      deps: Libraries whose headers `src` includes.
      archs: The architectures served, oldest first. Only one is compiled without
        `--config=all_cuda_archs`.
      copts: Further arguments for nvcc.
      **kwargs: Passed to the library.
    """
    _fatbin_rule(
        name = name + "_nvcc",
        archs = archs,
        copts = copts,
        deps = deps,
        hdrs = hdrs,
        src = src,
        target_compatible_with = NEEDS_CUDA,
    )
    tiercel_embed(name, name + "_nvcc", symbol, namespace, **kwargs)
