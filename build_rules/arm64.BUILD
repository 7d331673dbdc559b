# The BUILD file of @arm64: the cross toolchain, and GoogleTest built from its sources.

load("@tiercel//build_rules/toolchain:toolchain.bzl", "conda_gcc_toolchain")
load(":paths.bzl", "ARM64_PREFIX")

package(default_visibility = ["//visibility:public"])

platform(
    name = "platform",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)

filegroup(
    name = "compiler",
    srcs = ["bin/aarch64-conda-linux-gnu-gcc"],
)

# GNU ld links here, since mold cannot work around the Cortex-A53's erratum 843419.
conda_gcc_toolchain(
    name = "gcc",
    compiler = ":compiler",
    cpu = "aarch64",
    libstdcxx = "-l:libstdc++.a",
    link_flags = [
        "-static-libgcc",
        "-mfix-cortex-a53-843419",
        # Apple's devices and newer Android ones have 16 KB pages.
        "-Wl,-z,max-page-size=16384,-z,common-page-size=16384",
    ],
    prefix = ARM64_PREFIX,
)

# Stripping the prefix puts these headers ahead of the installed ones, which are another version.
[
    cc_library(
        name = part + "_headers",
        hdrs = glob(["sources/%s/include/**/*.h" % part]),
        strip_include_prefix = "sources/%s/include" % part,
    )
    for part in [
        "googlemock",
        "googletest",
    ]
]

cc_library(
    name = "gtest",
    srcs = [
        "sources/googlemock/src/gmock-all.cc",
        "sources/googletest/src/gtest-all.cc",
    ],
    copts = [
        "-O0",
        "-Iexternal/arm64/sources/googlemock",
        "-Iexternal/arm64/sources/googletest",
    ],
    textual_hdrs = glob(["sources/*/src/*"]),
    deps = [
        ":googlemock_headers",
        ":googletest_headers",
    ],
)

cc_library(
    name = "gtest_main",
    srcs = ["sources/googletest/src/gtest_main.cc"],
    deps = [":gtest"],
)
