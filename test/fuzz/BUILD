load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

tiercel_library(
    name = "targets",
    testonly = True,
    srcs = [
        "running.cc",
        "targets.cc",
        "templates.cc",
        "templates.h",
        "tokenizers.cc",
        "tokenizers.h",
    ],
    hdrs = [
        "running.h",
        "targets.h",
    ],
    deps = [
        "//convert:c_api",
        "//convert/images",
        "//convert/text",
        "//dnn/core",
        "//lite:c_error",
        "//lite/api",
        "//megengine_lite",
        "//serialization/format:header",
        "//serialization/huggingface",
        "//text/template",
        "//text/tokenizer",
        "//text/unicode",
        "//tools/cli/io",
        "//tools/serve:openai_requests",
        "//tools/serve:protocol",
    ],
)

tiercel_library(
    name = "libfuzzer_hooks",
    testonly = True,
    srcs = [
        "libfuzzer_hooks.cc",
        "mutators.cc",
        "mutators.h",
    ],
    deps = [
        ":targets",
        "@deps//:protobuf",
    ],
    alwayslink = True,
)

# Links only under --config=fuzz. `./dev fuzz` runs it.
cc_binary(
    name = "fuzzer",
    testonly = True,
    tags = ["manual"],
    deps = [":libfuzzer_hooks"],
)

filegroup(
    name = "lite_packages",
    srcs = glob(["corpus/lite_package/seed_*"]),
    visibility = ["//test/megengine_lite:__pkg__"],
)

tiercel_test(
    name = "replay_test",
    srcs = ["replay_test.cc"],
    data = glob(["corpus/**"]),
    # Protobuf's library is not instrumented, so it does not keep its containers' annotations true.
    env = {"ASAN_OPTIONS": "detect_container_overflow=0"},
    deps = [":targets"],
)
