load("//build_rules:defs.bzl", "tiercel_library")

# Compiled and linted here; test/packages links them against the staged libraries and runs them.
[
    tiercel_library(
        name = name,
        srcs = [source],
        deps = ["//convert:headers"],
    )
    for name, source in [
        ("classify_c", "classify.c"),
        ("classify_cpp", "classify.cc"),
    ]
]
