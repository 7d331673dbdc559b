"""An aspect that runs clang-tidy on each source as a cached action. `./dev lint` applies it."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@deps//:paths.bzl", "NATIVE_PREFIX")
load("//build_rules/toolchain:toolchain.bzl", "clang_flags")

_KEPT_PREFIXES = ("-D", "-U", "-m", "-std=", "-fno-exceptions", "-fno-rtti")

def _flags(ctx, context):
    args = ctx.actions.args()
    args.add_all(clang_flags(NATIVE_PREFIX, "x86_64-conda-linux-gnu"))
    args.add_all([flag for flag in ctx.rule.attr.copts if flag.startswith(_KEPT_PREFIXES)])
    args.add_all(["NDEBUG"] + ctx.rule.attr.local_defines, format_each = "-D%s")
    args.add_all(context.defines, format_each = "-D%s")
    args.add_all(context.includes, before_each = "-I")
    args.add_all(context.quote_includes, before_each = "-iquote")
    args.add_all(context.system_includes, before_each = "-isystem")
    return args

def _clang_tidy(target, ctx):
    if ctx.rule.kind not in ("cc_binary", "cc_library", "cc_test") or CcInfo not in target:
        return []
    private_deps = getattr(ctx.rule.attr, "implementation_deps", [])
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [t[CcInfo].compilation_context for t in [target] + private_deps],
    )
    flags = _flags(ctx, context)
    stamps = []
    for source in ctx.rule.files.srcs:
        written_here = source.is_source or source.basename.endswith("_joined.cc")
        if not written_here or source.extension not in ("c", "cc"):
            continue
        stamp = ctx.actions.declare_file("_tidy/%s/%s.ok" % (ctx.label.name, source.path))
        standard = "-std=c11" if source.extension == "c" else "-std=c++20"
        ctx.actions.run_shell(
            command = 'stamp=$1; shift; "$@" >$stamp 2>&1 || { cat $stamp; exit 1; }',
            arguments = [
                stamp.path,
                NATIVE_PREFIX + "/bin/clang-tidy",
                "--quiet",
                "--config-file=" + ctx.file._config.path,
                source.path,
                "--",
                standard,
                flags,
            ],
            inputs = depset(
                [source, ctx.file._config, ctx.file._clang_tidy],
                transitive = [context.headers, find_cpp_toolchain(ctx).all_files],
            ),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "_clang_tidy": attr.label(default = "@deps//:bin/clang-tidy", allow_single_file = True),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
    toolchains = use_cpp_toolchain(),
)
