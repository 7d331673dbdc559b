load(":cuda.bzl", "bool_flag")

package(default_visibility = ["//visibility:public"])

bool_flag(
    name = "all_cuda_archs",
    build_setting_default = False,
)

# No platform has it. `@platforms//:incompatible` would make Bazel download rules_license.
constraint_setting(name = "impossible")

constraint_value(
    name = "never",
    constraint_setting = ":impossible",
)
