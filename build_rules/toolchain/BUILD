load("@deps//:paths.bzl", "NATIVE_PREFIX")
load(":toolchain.bzl", "conda_gcc_toolchain")

# Clang builds only the fuzzers. The cross toolchain is in ../arm64.BUILD, which only --config=arm64
# loads.
[
    conda_gcc_toolchain(
        name = name,
        clang = clang,
        compiler = "@deps//:compiler",
        cpu = "x86_64",
        link_flags = [
            "-fuse-ld=mold",
            "-B" + NATIVE_PREFIX + "/bin",
            "-L" + NATIVE_PREFIX + "/lib",
        ],
        prefix = NATIVE_PREFIX,
    )
    for name, clang in [
        ("x86_64", None),
        ("clang", "clang++-22"),
    ]
]
