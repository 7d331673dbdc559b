load("//build_rules/release:libraries.bzl", "tiercel_shared_library")

tiercel_shared_library(
    name = "_native.abi3.so",
    srcs = [
        "arrays.cc",
        "interop.cc",
        "interop.h",
        "model.cc",
        "module.cc",
        "quantize.cc",
        "session.cc",
        "tensor.cc",
        "//build_rules/release:libtiercel_convert.so",
        "//build_rules/release:libtiercel_lite.so",
    ],
    local_defines = [
        "PY_SSIZE_T_CLEAN",
        "Py_LIMITED_API=0x030B0000",
    ],
    deps = [
        "//convert:headers",
        "//convert/arrays",
        "//convert/arrays:outputs",
        "//convert/samples",
        "@deps//:dlpack",
        "@deps//:python_headers",
    ],
)
