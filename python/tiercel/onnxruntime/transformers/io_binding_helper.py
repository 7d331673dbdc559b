"""Translates the types of a session's inputs and outputs, such as "tensor(float)"."""

from typing import Any

import numpy as np

from tiercel._dtypes import CODES
from tiercel.onnxruntime._metadata import element_name

_DTYPES = {f"tensor({element_name(dtype)})": dtype for dtype in CODES}


def _dtype(ort_type: str) -> np.dtype:
    if ort_type not in _DTYPES:
        raise ValueError(f"expected a tensor of numbers, found {ort_type!r}")
    return _DTYPES[ort_type]


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type:
        return _dtype(ort_type).type

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return CODES[_dtype(ort_type)]

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        return getattr(torch, _dtype(ort_type).name)
