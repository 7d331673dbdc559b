"""The C++ toolchain: conda-forge's GCC with the flags that every source shares."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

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

_LINK_FLAGS = ["-Wl,--gc-sections,--as-needed,-z,relro,-z,now,-z,noexecstack"]

def clang_flags(prefix, triple):
    """Returns what makes Clang use GCC's headers and libraries, and leave warnings to GCC."""
    return [
        "-w",
        "--target=" + triple,
        "--gcc-toolchain=" + prefix,
        "--sysroot=%s/%s/sysroot" % (prefix, triple),
    ]

def conda_gcc_toolchain(name, cpu, prefix, compiler, link_flags, libstdcxx = "-lstdc++", clang = None):
    """Declares a toolchain that can be passed to `register_toolchains`.

    Args:
      name: The toolchain's name.
      cpu: The target processor, as GCC's triple and `@platforms//cpu` both spell it.
      prefix: The environment that holds the compiler.
      compiler: The compiler's file. As an input of every action, it lets a new version invalidate
        the cache.
      link_flags: Flags of this toolchain's own.
      libstdcxx: How to link the C++ library.
      clang: A program in `prefix` that compiles and links instead of GCC, with GCC's libraries.
    """
    triple = cpu + "-conda-linux-gnu"
    tools = ["ar", "cpp", "gcc", "gcov", "ld", "llvm-cov", "nm", "objcopy", "objdump", "strip"]
    paths = {tool: "%s/bin/%s-%s" % (prefix, triple, tool) for tool in tools}

    # "Unique" symbols could not be made local in libtiercel_lite.a.
    cxx_flags = ["-std=c++20", "-fvisibility-inlines-hidden"] + ([] if clang else ["-fno-gnu-unique"])
    driver_flags = clang_flags(prefix, triple) if clang else []
    if clang:
        paths["gcc"] = "%s/bin/%s" % (prefix, clang)
    cc_toolchain_config(
        name = name + "_config",
        abi_libc_version = "2.28",
        abi_version = "gcc",
        compile_flags = _COMPILE_FLAGS + driver_flags,
        compiler = "gcc",
        cpu = cpu,
        cxx_builtin_include_directories = [
            "%s/lib/gcc/%s" % (prefix, triple),
            "%s/%s" % (prefix, triple),
            prefix + "/lib/clang",
        ],
        cxx_flags = cxx_flags,
        host_system_name = "local",
        link_flags = link_flags + _LINK_FLAGS + driver_flags,
        link_libs = [libstdcxx, "-lm", "-ldl", "-pthread"],
        supports_start_end_lib = "-fuse-ld=mold" in link_flags,
        target_libc = "glibc",
        target_system_name = triple,
        tool_paths = paths,
        toolchain_identifier = triple,
    )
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
