"""Tiercel runs neural networks on the CPU and on NVIDIA GPUs.

model = tiercel.load("model.onnx")
outputs = model.run({"input": array})
"""

import importlib
from typing import Any

from tiercel import _native
from tiercel._encoders import Embedder, Reranker
from tiercel._errors import (
    CancelledError,
    DeviceError,
    Error,
    FileError,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    OutOfMemoryError,
    TimedOutError,
    UnsupportedError,
)
from tiercel._files import convert, load
from tiercel._generator import GenerateOptions, Generator, Reply, Stream
from tiercel._model import Model
from tiercel._quantize import QuantizedOutput, QuantizedStep, QuantizeReport, quantize
from tiercel._samples import PictureOptions
from tiercel._session import Session, Step
from tiercel._tensors import DeviceTensor, ResidentTensor
from tiercel._tokenizer import Detokenizer, Tokenizer
from tiercel._values import ValueInfo

__version__ = _native.version()

__all__ = [
    "CancelledError",
    "Detokenizer",
    "DeviceError",
    "DeviceTensor",
    "Embedder",
    "Error",
    "FileError",
    "GenerateOptions",
    "Generator",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Model",
    "OutOfMemoryError",
    "PictureOptions",
    "QuantizeReport",
    "QuantizedOutput",
    "QuantizedStep",
    "Reply",
    "Reranker",
    "ResidentTensor",
    "Session",
    "Step",
    "Stream",
    "TimedOutError",
    "Tokenizer",
    "UnsupportedError",
    "ValueInfo",
    "convert",
    "load",
    "quantize",
]


def __getattr__(name: str) -> Any:
    # Only tiercel.backend needs the onnx package, so it is imported on first use.
    if name == "backend":
        return importlib.import_module("tiercel.backend")
    if name == "InferenceSession":
        return importlib.import_module("tiercel.onnxruntime").InferenceSession
    raise AttributeError(f"module 'tiercel' has no attribute {name!r}")
