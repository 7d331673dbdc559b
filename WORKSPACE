workspace(name = "tiercel")

load("//build_rules:repositories.bzl", "arm64_repository", "cuda_repository", "deps_repository")

local_repository(
    name = "rules_cc",
    path = "build_rules/stubs/rules_cc",
)

deps_repository(name = "deps")

arm64_repository(name = "arm64")

cuda_repository(name = "cuda")

register_toolchains("//build_rules/toolchain:x86_64")
