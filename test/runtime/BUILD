load("//build_rules:defs.bzl", "tiercel_test")

tiercel_test(
    name = "runtime_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    # memory_test.cc counts what the runtime takes from the system.
    linkopts = ["-Wl,--wrap=malloc,--wrap=posix_memalign"],
    deps = [
        "//dnn/reference",
        "//graph/ir",
        "//lite:c_api",
        "//lite:runtime",
        "//serialization/format:header",
        "//serialization/format:writer",
    ],
)
