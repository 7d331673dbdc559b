"""Link rules for the libraries that users get. Each exports its C API and nothing else."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

_EXPORTS = "//build_rules/release:exports.map"

def _objects_of(linker_inputs):
    return [o for each in linker_inputs for library in each.libraries for o in library.pic_objects]

def _own_objects(ctx):
    linker_inputs = ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
    own = [each for each in linker_inputs if each.owner == ctx.attr.library.label]
    return DefaultInfo(files = depset(_objects_of(own)))

_own_objects_rule = rule(
    implementation = _own_objects,
    attrs = {"library": attr.label(providers = [CcInfo])},
)

def tiercel_shared_library(name, api = None, srcs = [], deps = [], linkopts = [], exports = _EXPORTS, **kwargs):
    """A shared library with its own hidden copy of whatever it uses of libstdc++.

    Args:
      name: The file's name.
      api: The library that defines the exported functions. It is linked whole.
      srcs: Sources of the library itself.
      deps: What they use.
      linkopts: Further linker flags.
      exports: The version script, which lists the exported names.
      **kwargs: Passed to `cc_binary`.
    """
    if api:
        _own_objects_rule(name = name + "_api", library = api)
        srcs = srcs + [name + "_api"]
        deps = deps + [api]
    native.cc_binary(
        name = name,
        srcs = srcs,
        deps = deps,
        additional_linker_inputs = [exports],
        linkopts = linkopts + [
            "-Wl,-soname," + name,
            "-Wl,--version-script=$(location %s)" % exports,
            "-l:libstdc++.a",
        ],
        linkshared = True,
        **kwargs
    )

# Merges everything into one object, so that all names but the C API's can be made local.
_MERGE = """
set -eu
tools=$1 archive=$2 object=$3; shift 3
roots=$(${tools}nm -gj --defined-only "$@" | grep '^tiercel_' | sort -u | sed 's/^/-u/')
${tools}ld -r --gc-sections --force-group-allocation --unique='.text.*' $roots -o $object \\
  --start-group "$@" $(${tools}gcc -print-file-name=libstdc++.a) --end-group
${tools}objcopy --wildcard --keep-global-symbol='tiercel_*' $object
${tools}strip --strip-unneeded $object
${tools}ar rcsD $archive $object
"""

def _static_library(ctx):
    toolchain = find_cpp_toolchain(ctx)
    linker_inputs = ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
    objects = _objects_of(linker_inputs)
    merged = ctx.actions.declare_file(ctx.label.name + ".o")
    ctx.actions.run_shell(
        command = _MERGE,
        arguments = [toolchain.compiler_executable.removesuffix("gcc")] +
                    [file.path for file in [ctx.outputs.out, merged] + objects],
        inputs = depset(objects, transitive = [toolchain.all_files]),
        outputs = [ctx.outputs.out, merged],
        mnemonic = "StaticLibrary",
        use_default_shell_env = True,
    )

tiercel_static_library = rule(
    implementation = _static_library,
    doc = "An archive of `library` and all that it depends on, which a C program can link.",
    attrs = {
        "library": attr.label(providers = [CcInfo]),
        "out": attr.output(),
    },
    toolchains = use_cpp_toolchain(),
)
