load("//build_rules:defs.bzl", "tiercel_binary", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "support",
    testonly = True,
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_main.cc",
            "*_test.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    deps = [
        "//graph:optimizer",
        "//graph/ir",
        "//graph/testing",
        "//lite/api",
        "//serialization/format:writer",
    ],
)

tiercel_binary(
    name = "search",
    testonly = True,
    srcs = ["search_main.cc"],
    data = glob(["cases/*.graph"]),
    deps = [":support"],
)

tiercel_test(
    name = "graphs_test",
    srcs = glob(
        ["*_test.cc"],
        exclude = ["work_test.cc"],
    ),
    data = glob(["cases/*.graph"]),
    deps = [
        ":support",
        "//graph/passes",
    ],
)

# Has its own copy of the optimizer, which counts the basic blocks that it runs.
tiercel_test(
    name = "work_test",
    srcs = [
        "work_test.cc",
        "//graph:sources",
        "//graph/ir:sources",
        "//graph/passes:sources",
    ],
    copts = ["-fsanitize-coverage=trace-pc"],
    linkstatic = True,
    deps = [
        "//graph:optimizer",
        "//graph/passes",
        "//graph/testing",
    ],
)
