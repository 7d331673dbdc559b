load(":cuda.bzl", "bool_flag")

package(default_visibility = ["//visibility:public"])

bool_flag(
    name = "all_cuda_archs",
    build_setting_default = False,
)
