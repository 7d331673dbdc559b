# Tiercel is built through ./dev; see docs/building.md.

exports_files([
    ".clang-tidy",
    "docs/operators.md",
    "examples/digits/digits.onnx",
])
