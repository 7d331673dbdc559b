"""What libraries import from ONNX Runtime's tools, for when that package is not installed."""
