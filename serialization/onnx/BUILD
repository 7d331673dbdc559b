load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_library", "tiercel_test")
load(":joined.bzl", "joined_sources")

# The only code that includes Protobuf.
tiercel_library(
    name = "source",
    srcs = [
        "external_files.cc",
        "node_order.cc",
        "node_order.h",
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
        "//serialization/lowering",
        "//serialization/lowering:foreign_files",
        "@deps//:md",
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
        "dimension_names.cc",
        "dimension_names.h",
        "expansion.cc",
        "expansion.h",
        "importer.cc",
        "node.cc",
        "node.h",
        "operators.cc",
        "opsets.cc",
        "ranks.cc",
        "ranks.h",
        "regex_automaton.cc",
        "regex_automaton.h",
        "regex_syntax.cc",
        "regex_syntax.h",
        "scope.cc",
        "scope.h",
        "shared_inputs.cc",
        "shared_inputs.h",
    ] + glob(["lowerings/*.h"]) + joined_sources(
        name = "lowerings",
        srcs = glob(["lowerings/*.cc"]),
        parts = 3,
    ),
    hdrs = [
        "decoder_step.h",
        "importer.h",
        "operators.h",
        "opsets.h",
    ],
    # Lowerings run once a node, so a higher level would buy only compile time.
    copts = ["-O1"],
    textual_hdrs = glob(["lowerings/*.cc"]),
    visibility = [
        "//convert:__subpackages__",
        "//test:__subpackages__",
    ],
    deps = [
        ":source",
        "//dnn/core",
        "//dnn/core:weight_blocks",
        "//graph:independence",
        "//graph/ir",
        "//serialization/lowering",
        "//serialization/lowering:blocker_collector",
        "@deps//:utf8proc",
    ],
)

tiercel_binary(
    name = "operator_page",
    srcs = ["operator_page.cc"],
    deps = [":onnx"],
)

tiercel_test(
    name = "operator_page_test",
    srcs = ["operator_page.cc"],
    args = ["$(rootpath //:docs/operators.md)"],
    data = ["//:docs/operators.md"],
    deps = [":onnx"],
)
