"""OrtValue: a NumPy array, a `DeviceTensor`, or a container that a run gave."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercel import _cuda_driver, _native, _tensors
from tiercel._dtypes import CODES, DTYPES, STRING
from tiercel._tensors import DeviceTensor
from tiercel.onnxruntime import _errors
from tiercel.onnxruntime._metadata import element_name
from tiercel.onnxruntime._options import OrtMemoryInfo

Tensor = np.ndarray | DeviceTensor


def device_name(device_type: str, device_id: int | None) -> str:
    """Returns Tiercel's name for a device."""
    if device_type.lower() == "cpu":
        return "cpu"
    if device_type.lower() in ("cuda", "gpu"):
        return f"cuda:{device_id or 0}"
    raise _errors.InvalidArgument(f"device_type: expected 'cpu' or 'cuda', found {device_type!r}")


def _dtype(element_type: Any) -> np.dtype:
    """Takes NumPy's type or ONNX's number."""
    dtype = DTYPES.get(element_type) if isinstance(element_type, int) else np.dtype(element_type)
    if dtype is None or dtype not in CODES:
        raise _errors.InvalidArgument(f"expected a type of numbers, found {element_type!r}")
    return dtype


def tensor_at(
    address: int, shape: Sequence[int], element_type: Any, device: str, owner: object
) -> Tensor:
    """Returns a dense tensor over memory, which keeps `owner` alive."""
    dtype, shape = _dtype(element_type), tuple(map(int, shape))
    if min(shape, default=0) < 0 or not (address or 0 in shape):
        raise _errors.InvalidArgument(f"expected a buffer, found shape {shape} at {address:#x}")
    if device != "cpu":
        return DeviceTensor(_native.Tensor.wrap(address, CODES[dtype], shape, (), device), [owner])
    if 0 in shape:
        return np.empty(shape, dtype)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    vars(memory)["owner"] = owner
    return np.ndarray(shape, dtype, memoryview(memory))


def _empty(shape: Sequence[int], dtype: np.dtype, device: str) -> Tensor:
    if device == "cpu":
        return np.empty(shape, dtype)
    with _errors.translated():
        memory = _cuda_driver.Allocation(device, math.prod(shape) * dtype.itemsize)
        return tensor_at(memory.address, shape, dtype, device, memory)


def extent(tensor: Tensor) -> range:
    """Returns the addresses of a dense tensor's bytes."""
    start = tensor.ctypes.data if isinstance(tensor, np.ndarray) else tensor._handle.address
    return range(start, start + math.prod(tensor.shape) * tensor.dtype.itemsize)


def copy_into(target: Tensor, source: Tensor) -> None:
    if (target.dtype, math.prod(target.shape)) != (source.dtype, math.prod(source.shape)):
        raise _errors.InvalidArgument(
            f"expected {target.dtype} of shape {target.shape}, "
            f"found {source.dtype} of shape {source.shape}"
        )
    if isinstance(source, np.ndarray):
        if isinstance(target, np.ndarray):
            return np.copyto(target, source.reshape(target.shape))
        source = np.ascontiguousarray(source)
    elif isinstance(target, np.ndarray):
        return np.copyto(target, source.numpy().reshape(target.shape))
    with _errors.translated():
        addresses = extent(source)
        _cuda_driver.copy(target.device, extent(target).start, addresses.start, len(addresses))


def moved(tensor: Tensor, device: str) -> Tensor:
    """Returns the tensor itself if it is on the device, and otherwise a copy there."""
    if tensor.device == device:
        return tensor
    copy = _empty(tensor.shape, tensor.dtype, device)
    copy_into(copy, tensor)
    return copy


@dataclass(frozen=True)
class OrtDevice:
    _name: str

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        return OrtDevice(device_name(ort_device_name, device_id))

    def device_id(self) -> int:
        return int(self._name.partition(":")[2] or 0)

    def device_type(self) -> int:
        return int(self._name != "cpu")


class OrtValue:
    """Made by its class methods, or by a run. On the CPU it shares a dense array's memory."""

    def __init__(self, value: Any, type_name: str | None = None) -> None:
        self._value = value
        self._type_name = type_name

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: np.ndarray,
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        array = np.require(numpy_obj, _dtype(numpy_obj.dtype), ("C", "A", "E"))
        return cls(moved(array, device_name(device_type, device_id)))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: np.ndarray, /, onnx_element_type: int
    ) -> OrtValue:
        dtype = _dtype(onnx_element_type)
        # ONNX Runtime would take several elements from each byte.
        if dtype.itemsize != data.itemsize or dtype.name.startswith(
            ("int4", "uint4", "int2", "uint2", "float4")
        ):
            raise _errors.InvalidArgument(f"an array of {data.dtype} cannot be read as {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> OrtValue:
        if memory_info is not None:
            device_type = "cuda" if memory_info.name == "Cuda" else "cpu"
            device_id = memory_info.device_id
        return cls(_empty(tuple(shape), _dtype(element_type), device_name(device_type, device_id)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        with _errors.translated():
            handle, owner = _tensors.borrow_dlpack(data, 0)
        dense = [math.prod(handle.shape[axis + 1 :]) for axis in range(len(handle.shape))]
        steps = zip(handle.shape, handle.strides, dense, strict=True)
        if 0 not in handle.shape and any(size > 1 and a != b for size, a, b in steps):
            raise _errors.InvalidArgument(
                f"expected a dense tensor, found strides {handle.strides}"
            )
        if handle.device == "cpu" and isinstance(data, np.ndarray):
            return cls(data)
        return cls(tensor_at(handle.address, handle.shape, handle.dtype, handle.device, owner))

    @property
    def _tensor(self) -> Tensor:
        if not self.is_tensor():
            raise _errors.InvalidArgument(f"expected a tensor, found {self.data_type()}")
        return self._value

    def data_ptr(self) -> int:
        return extent(self._tensor).start

    def device_name(self) -> str:
        return "cuda" if isinstance(self._value, DeviceTensor) else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    def data_type(self) -> str:
        if self.is_tensor():
            return f"tensor({element_name(self._value.dtype)})"
        return self._type_name or type(self._value).__name__

    def element_type(self) -> int:
        return CODES.get(self._tensor.dtype, STRING)

    def tensor_size_in_bytes(self) -> int:
        return len(extent(self._tensor))

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, Tensor)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list) and "map(" not in self.data_type()

    def numpy(self) -> np.ndarray:
        """Returns the array itself on the CPU, and a copy of a GPU's."""
        tensor = self._tensor
        with _errors.translated():
            return tensor if isinstance(tensor, np.ndarray) else tensor.numpy()

    def update_inplace(self, data: np.ndarray | OrtValue) -> None:
        copy_into(self._tensor, data._tensor if isinstance(data, OrtValue) else np.asarray(data))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> object:
        return self._tensor.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()


def unwrapped(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)
