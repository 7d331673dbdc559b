load(":toolchain.bzl", "conda_gcc_toolchain")

conda_gcc_toolchain(
    name = "x86_64",
    cpu = "x86_64",
)
