"""The C++ toolchain: conda-forge's GCC with the flags that every source shares."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@deps//:paths.bzl", "NATIVE_PREFIX")

_COMPILE_FLAGS = [
    "-O2",
    "-DNDEBUG",
    "-pipe",
    "-fno-math-errno",
    "-fvisibility=hidden",
    "-ffunction-sections",
    "-fdata-sections",
    "-Wall",
    "-Wextra",
    "-Werror",
    # Designated initializers leave members out on purpose.
    "-Wno-missing-field-initializers",
]

_LINK_FLAGS = [
    "-fuse-ld=mold",
    "-B" + NATIVE_PREFIX + "/bin",
    "-L" + NATIVE_PREFIX + "/lib",
    "-Wl,--gc-sections,--as-needed,-z,relro,-z,now,-z,noexecstack",
]

def conda_gcc_toolchain(name, cpu):
    """Declares a toolchain that can be passed to `register_toolchains`.

    Args:
      name: The toolchain's name.
      cpu: The target processor, as GCC's triple and `@platforms//cpu` both spell it.
    """
    triple = cpu + "-conda-linux-gnu"
    tools = ["ar", "cpp", "gcc", "gcov", "ld", "llvm-cov", "nm", "objcopy", "objdump", "strip"]
    cc_toolchain_config(
        name = name + "_config",
        abi_libc_version = "2.28",
        abi_version = "gcc",
        compile_flags = _COMPILE_FLAGS,
        compiler = "gcc",
        cpu = cpu,
        cxx_builtin_include_directories = [
            "%s/lib/gcc/%s" % (NATIVE_PREFIX, triple),
            "%s/%s" % (NATIVE_PREFIX, triple),
        ],
        # "Unique" symbols could not be made local in libtiercel_lite.a.
        cxx_flags = ["-std=c++20", "-fvisibility-inlines-hidden", "-fno-gnu-unique"],
        host_system_name = "local",
        link_flags = _LINK_FLAGS,
        link_libs = ["-lstdc++", "-lm", "-ldl", "-pthread"],
        supports_start_end_lib = True,
        target_libc = "glibc",
        target_system_name = triple,
        tool_paths = {tool: "%s/bin/%s-%s" % (NATIVE_PREFIX, triple, tool) for tool in tools},
        toolchain_identifier = triple,
    )

    # The compiler is an input of every action, so that a new version invalidates the cache.
    compiler = "@deps//:compiler"
    native.cc_toolchain(
        name = name + "_cc",
        all_files = compiler,
        compiler_files = compiler,
        dwp_files = compiler,
        linker_files = compiler,
        objcopy_files = compiler,
        strip_files = compiler,
        toolchain_config = name + "_config",
    )
    native.toolchain(
        name = name,
        target_compatible_with = ["@platforms//cpu:" + cpu, "@platforms//os:linux"],
        toolchain = name + "_cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
