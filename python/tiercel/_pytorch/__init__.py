"""PyTorch's models, through its own ONNX exporter. Only this package imports PyTorch."""
