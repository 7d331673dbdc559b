load("//build_rules:defs.bzl", "tiercel_library")

package(default_visibility = [
    "//python/native:__pkg__",
    "//test/fuzz:__pkg__",
    "//tools/cli:__pkg__",
])

tiercel_library(
    name = "options",
    srcs = ["system.cc"],
    hdrs = [
        "options.h",
        "system.h",
    ],
)

tiercel_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    copts = ["-O1"],
    deps = [
        ":options",
        "//convert/arrays",
        "//lite:headers",
        "@deps//:cli11",
    ],
)

# All that reads what a client sends, apart from HTTP itself.
tiercel_library(
    name = "protocol",
    srcs = [
        "json_text.cc",
        "kserve.cc",
        "request_json.cc",
        "response.cc",
        "router.cc",
        "tensor_codec.cc",
        "tensor_codec.h",
    ],
    hdrs = [
        "json_text.h",
        "kserve.h",
        "request_json.h",
        "response.h",
        "router.h",
    ],
    implementation_deps = ["@deps//:boost"],
    deps = [
        ":options",
        "//convert/arrays",
        "//lite:headers",
    ],
)

tiercel_library(
    name = "openai_requests",
    srcs = ["openai_requests.cc"],
    hdrs = ["openai_requests.h"],
    copts = ["-O1"],
    implementation_deps = ["@deps//:boost"],
    deps = [
        ":protocol",
        "//text:headers",
    ],
)

tiercel_library(
    name = "text_service",
    srcs = [
        "openai_answers.cc",
        "served_encoder.cc",
        "served_encoder.h",
        "served_generator.cc",
        "served_generator.h",
        "text_model.cc",
        "text_service.cc",
    ],
    hdrs = [
        "openai_answers.h",
        "text_model.h",
        "text_service.h",
    ],
    copts = ["-O1"],
    implementation_deps = ["@deps//:boost"],
    deps = [
        ":openai_requests",
        ":served_model",
        "//dnn/platform",
    ],
)

tiercel_library(
    name = "row_proof",
    srcs = [
        "row_proof.cc",
        "row_rules.cc",
        "row_rules.h",
    ],
    hdrs = ["row_proof.h"],
    implementation_deps = [
        "//dnn/core",
        "//serialization/format:file_bytes",
        "//serialization/format:reader",
    ],
)

tiercel_library(
    name = "served_model",
    srcs = [
        "batching.cc",
        "batching.h",
        "log.cc",
        "served_model.cc",
    ],
    hdrs = [
        "log.h",
        "served_model.h",
    ],
    deps = [
        ":protocol",
        ":row_proof",
        "//convert:headers",
        "//dnn/platform",
    ],
)

tiercel_library(
    name = "http_server",
    srcs = [
        "http_server.cc",
        "metrics.cc",
        "metrics.h",
        "service.cc",
        "service.h",
    ],
    hdrs = ["http_server.h"],
    implementation_deps = [
        "@deps//:boost",
        "@deps//:prometheus",
    ],
    deps = [
        ":served_model",
        ":text_service",
    ],
)
