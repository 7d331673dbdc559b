load("//build_rules:defs.bzl", "tiercel_embed", "tiercel_library")

_SCRIPTS = [
    "page/common.js",
    "page/graph.js",
    "page/charts.js",
    "page/main.js",
]

genrule(
    name = "joined_page",
    srcs = [
        "page/page.css",
        "page/page.html",
    ] + _SCRIPTS,
    outs = ["joined_page.html"],
    cmd = "sed -e '/<style>/r $(location page/page.css)' %s $(location page/page.html) > $@" %
          " ".join(["-e '/<script>/r $(location %s)'" % script for script in _SCRIPTS]),
)

tiercel_embed(
    name = "page_text",
    src = "joined_page.html",
    symbol = "kPageText",
)

tiercel_library(
    name = "report",
    srcs = glob(["*.cc"]) + [
        "json.h",
        "page.h",
    ],
    hdrs = [
        "diagnoses.h",
        "quantization.h",
        "reports.h",
        "summarize.h",
    ],
    copts = ["-O1"],
    visibility = ["//tools/cli:__subpackages__"],
    deps = [
        ":page_text",
        "//convert:headers",
        "//convert/samples",
        "//serialization/format:outline",
        "//tools/cli/io",
        "@deps//:json",
    ],
)
