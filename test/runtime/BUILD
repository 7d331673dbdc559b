load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "simulated_gpu",
    testonly = True,
    srcs = ["simulated_gpu.cc"],
    hdrs = ["simulated_gpu.h"],
    copts = [
        "-O0",
        "-fno-rtti",
    ],
    visibility = ["//tools/cli/tests:__pkg__"],
    deps = [
        "//dnn/reference",
        "//lite/model",
    ],
)

tiercel_test(
    name = "runtime_test",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["simulated_gpu.*"],
    ),
    # memory_test.cc counts what the runtime takes from the system.
    linkopts = ["-Wl,--wrap=malloc,--wrap=posix_memalign"],
    deps = [
        ":simulated_gpu",
        "//dnn/reference",
        "//graph/ir",
        "//lite/api",
        "//lite/model",
        "//serialization/format:header",
        "//serialization/format:schema",
        "//serialization/format:writer",
    ],
)
