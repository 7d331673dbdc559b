load("//build_rules:defs.bzl", "tiercel_binary")

tiercel_binary(
    name = "print_graph",
    srcs = ["print_graph.cc"],
    deps = [
        "//graph:optimizer",
        "//graph/ir",
        "//lite:c_api",
        "//tools/convert:c_api",
    ],
)
