"""Where ONNX Runtime defines its Python classes."""

from tiercel.onnxruntime._binding import IOBinding
from tiercel.onnxruntime._session import InferenceSession
from tiercel.onnxruntime._value import OrtDevice, OrtValue

Session = InferenceSession

__all__ = [
    "IOBinding",
    "InferenceSession",
    "OrtDevice",
    "OrtValue",
    "Session",
]
