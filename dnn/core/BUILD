load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

tiercel_runtime_library(
    name = "core",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "extended_epilogue.cc",
            "sequences.cc",
            "weight_blocks.cc",
        ],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = [
            "extended_epilogue.h",
            "sequences.h",
            "weight_blocks.h",
        ],
    ),
    visibility = ["//visibility:public"],
    deps = ["//dnn/platform"],
)

tiercel_runtime_library(
    name = "extended_epilogue",
    srcs = ["extended_epilogue.cc"],
    hdrs = ["extended_epilogue.h"],
    visibility = ["//visibility:public"],
    deps = [":core"],
)

tiercel_runtime_library(
    name = "sequences",
    srcs = ["sequences.cc"],
    hdrs = ["sequences.h"],
    visibility = ["//visibility:public"],
    deps = [":core"],
)

tiercel_runtime_library(
    name = "weight_blocks",
    srcs = ["weight_blocks.cc"],
    hdrs = ["weight_blocks.h"],
    visibility = ["//visibility:public"],
    deps = [":core"],
)

# C++ objects that these headers declare pass between the runtime and a backend's library, so the
# two work together only if they were built from the same text.
genrule(
    name = "interface_hash_text",
    srcs = glob(["**/*.h"]) + ["//dnn/platform:headers"],
    outs = ["interface_hash.h"],
    cmd = """cat > $@ <<END
#pragma once
#include <cstdint>
namespace tiercel {
inline constexpr uint64_t kInterfaceHash = 0x$$(cat $(SRCS) | sha256sum | cut -c 1-16);
}
END""",
)

tiercel_runtime_library(
    name = "interface_hash",
    hdrs = ["interface_hash.h"],
    visibility = [
        "//dnn/cuda:__pkg__",
        "//dnn/gpu:__pkg__",
        "//lite/model:__pkg__",
    ],
)

tiercel_test(
    name = "core_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":core",
        ":extended_epilogue",
    ],
)
