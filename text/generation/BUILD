load("//build_rules:defs.bzl", "tiercel_runtime_library", "tiercel_test")

package(default_visibility = ["//text:__subpackages__"])

tiercel_runtime_library(
    name = "scheduler",
    srcs = [
        "drafts.cc",
        "drafts.h",
        "page_pool.cc",
        "scheduler.cc",
    ],
    hdrs = [
        "decoder.h",
        "page_pool.h",
        "scheduler.h",
        "sequence.h",
    ],
    deps = [
        "//dnn/core",
        "//text/sampling",
        "@deps//:xxhash",
    ],
)

tiercel_runtime_library(
    name = "generation",
    srcs = [
        "device_chooser.cc",
        "generator.cc",
        "packed_decoder.cc",
        "request.cc",
    ],
    hdrs = [
        "device_chooser.h",
        "generator.h",
        "packed_decoder.h",
        "request.h",
    ],
    deps = [
        ":scheduler",
        "//dnn/platform:small_pages",
        "//lite:c_error",
        "//lite/model:shared",
        "//text:handles",
        "//text:headers",
        "//text:text_codec",
        "//text/settings",
        "//text/settings:chooser",
        "//text/unicode",
    ],
)

tiercel_test(
    name = "scheduler_test",
    srcs = ["scheduler_test.cc"],
    # It takes ten times as long unoptimized.
    copts = ["-O1"],
    deps = [":scheduler"],
)
