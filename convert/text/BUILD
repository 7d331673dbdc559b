load("//build_rules:defs.bzl", "tiercel_library", "tiercel_test")

# Turns what a Hugging Face folder says about text into the attachments that //text reads.
tiercel_library(
    name = "text",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "attachments.h",
            "chooser.h",
        ],
    ),
    hdrs = [
        "attachments.h",
        "chooser.h",
    ],
    # Most of its time goes to parsing, so a higher level would buy only compile time.
    copts = ["-O1"],
    visibility = [
        "//convert:__pkg__",
        "//test:__subpackages__",
    ],
    deps = [
        "//dnn/core",
        "//graph:optimizer",
        "//graph/ir",
        "//serialization/format:attach",
        "//serialization/format:writer",
        "//serialization/huggingface:json",
        "//serialization/lowering",
        "//text/settings:chooser",
        "//text/settings:schema",
        "//text/tokenizer:schema",
        "@deps//:abseil",
        "@deps//:json",
    ],
)

tiercel_test(
    name = "attachments_test",
    srcs = ["attachments_test.cc"],
    deps = [
        ":text",
        "//text/settings:schema",
    ],
)
