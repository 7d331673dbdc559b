"""ONNX Runtime's other name for its extension."""

from tiercel.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403
