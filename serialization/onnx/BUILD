load("//build_rules:defs.bzl", "tiercel_library")

# The only code that includes Protobuf.
tiercel_library(
    name = "source",
    srcs = [
        "external_files.cc",
        "parse.cc",
        "parse_tensor.cc",
        "parse_tensor.h",
    ],
    hdrs = [
        "external_files.h",
        "source.h",
    ],
    deps = [
        "//dnn/core",
        "//graph/ir",
        "//serialization/format:mapped_file",
        "//serialization/lowering",
        "@deps//:onnx_proto",
    ],
)

tiercel_library(
    name = "onnx",
    srcs = [
        "binding.cc",
        "binding.h",
        "custom.cc",
        "custom.h",
        "importer.cc",
        "node.cc",
        "node.h",
        "operators.cc",
        "scope.cc",
        "scope.h",
    ] + glob([
        "lowerings/*.cc",
        "lowerings/*.h",
    ]),
    hdrs = [
        "importer.h",
        "operators.h",
    ],
    # Lowerings run once a node, so inlining would buy only size and compile time.
    copts = [
        "-O1",
        "-fno-inline-functions",
    ],
    visibility = [
        "//test:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":source",
        "//dnn/core",
        "//graph/ir",
        "//serialization/lowering",
    ],
)
