load("//build_rules/release:libraries.bzl", "tiercel_shared_library")

# The wheel holds both modules. Python 3.11 prefers the first name, and later ones know only the
# second.
[
    tiercel_shared_library(
        name = "_native.%s.so" % suffix,
        srcs = glob([
            "*.cc",
            "*.h",
        ]) + [
            "//build_rules/release:libtiercel_convert.so",
            "//build_rules/release:libtiercel_lite.so",
            "//build_rules/release:libtiercel_text.so",
        ],
        deps = [
            "//convert:headers",
            "//convert/arrays",
            "//convert/arrays:outputs",
            "//convert/samples",
            "//dnn/platform:ctrl_c",
            "//text:headers",
            "//tools/serve:flags",
            "//tools/serve:served_model",
            "@deps//:dlpack",
            "@deps//:xxhash",
            nanobind,
        ],
    )
    for suffix, nanobind in [
        ("cpython-311-x86_64-linux-gnu", "@deps//:nanobind_cp311"),
        ("abi3", "@deps//:nanobind_abi3"),
    ]
]
