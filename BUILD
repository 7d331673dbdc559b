# Tiercel is built through ./dev; see docs/building.md.

exports_files([
    ".clang-tidy",
    "examples/digits/digits.onnx",
])
