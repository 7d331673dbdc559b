"""Carries the caller's arrays into the runtime and its results out, without copying them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tiercel import _cuda_driver, _native
from tiercel._dtypes import CODES, DTYPES, STRING
from tiercel._errors import InvalidArgumentError

# DLPack's device types.
_DL_CPU, _DL_CUDA, _DL_CUDA_HOST, _DL_CUDA_MANAGED = 1, 2, 3, 13

_native.use_numpy(np.ndarray, DTYPES, CODES)


class Borrowed(NamedTuple):
    """A tensor over memory that is valid while `owner` lives."""

    handle: _native.Tensor
    owner: object


class ResidentTensor:
    """Memory on a model's device, for an input that runs change in place."""

    def __init__(self, handle: _native.Tensor) -> None:
        self._handle = handle
        self.shape = tuple(handle.shape)
        self.device = handle.device
        self.dtype = DTYPES[handle.dtype]

    def numpy(self) -> np.ndarray:
        """Returns a copy in host memory."""
        array = np.empty(self.shape, self.dtype)
        self._handle.read(array.ctypes.data)
        return array


class DeviceTensor:
    """A result in GPU memory. `torch.from_dlpack` and `cupy.from_dlpack` take it without a copy."""

    def __init__(self, handle: _native.Tensor, owner: object = None) -> None:
        self._handle = handle
        self._owner = owner  # Of the memory, if `handle` only wraps it.
        self.shape = tuple(handle.shape)
        self.device = handle.device
        self.dtype = DTYPES[handle.dtype]

    def numpy(self) -> np.ndarray:
        """Returns a copy in host memory."""
        array = np.empty(self.shape, self.dtype)
        if self._owner is None:
            self._handle.read(array.ctypes.data)
        else:
            _cuda_driver.copy(self.device, array.ctypes.data, self._handle.address, array.nbytes)
        return array

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DL_CUDA, int(self.device.removeprefix("cuda:"))

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        # The run that made the tensor has finished, so no stream has to wait for it.
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"a DeviceTensor is only shared in place, on {self.device}")
        return self._handle.to_dlpack(*self.__dlpack_device__(), self._owner)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        data = (self._handle.address, False)
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": data}

    def __repr__(self) -> str:
        return f"DeviceTensor(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


def to_result(handle: _native.Tensor) -> np.ndarray | DeviceTensor:
    if handle.device != "cpu":
        return DeviceTensor(handle)
    if handle.dtype == STRING:
        return np.array(handle.strings(), object).reshape(handle.shape)
    return handle.as_array()


def _speaks_dlpack(value: object) -> bool:
    return not isinstance(value, np.ndarray) and hasattr(value, "__dlpack_device__")


def _has_cuda_interface(value: object) -> bool:
    return hasattr(value, "__cuda_array_interface__")


def is_on_gpu(value: Any) -> bool:
    if not _speaks_dlpack(value):
        return _has_cuda_interface(value)
    try:
        return value.__dlpack_device__()[0] in (_DL_CUDA, _DL_CUDA_MANAGED)
    except ValueError:  # A device that DLPack does not know; borrowing the value will say so.
        return False


def borrow_dlpack(value: Any, stream: int, *, for_writing: bool = False) -> Borrowed:
    device_type, index = value.__dlpack_device__()
    if device_type in (_DL_CPU, _DL_CUDA_HOST):
        order, device = {}, "cpu"
    elif device_type in (_DL_CUDA, _DL_CUDA_MANAGED):
        # The producer makes our stream wait for the work that it has queued.
        order, device = {"stream": stream or None}, f"cuda:{index}"
    else:
        raise ValueError(f"expected CPU or CUDA memory, found DLPack device type {device_type}")
    try:
        capsule = value.__dlpack__(max_version=(1, 0), **order)
    except TypeError:  # This is how the protocol finds a producer from before version 1.
        capsule = value.__dlpack__(**order)
    return Borrowed(_native.Tensor.wrap_dlpack(capsule, device, for_writing), capsule)


def _code(dtype: np.dtype, expected: np.dtype | None = None) -> int:
    if dtype not in CODES:
        raise ValueError(f"expected {expected or 'real numbers or booleans'}, found {dtype}")
    return CODES[dtype]


def _borrow_cuda_interface(value: Any, stream: int, *, for_writing: bool = False) -> Borrowed:
    interface = value.__cuda_array_interface__
    if missing := {"data", "shape", "typestr"} - interface.keys():
        raise ValueError(f"expected {min(missing)!r} in __cuda_array_interface__")
    (address, read_only), shape = interface["data"], tuple(interface["shape"])
    dtype, byte_strides = np.dtype(interface["typestr"]), interface.get("strides") or ()
    code = _code(dtype)
    if interface.get("mask") is not None:
        raise ValueError("expected an array without a mask")
    if for_writing and read_only:
        raise ValueError("expected a writable array, found a read-only one")
    if any(stride % dtype.itemsize for stride in byte_strides):
        raise ValueError(f"expected strides of whole elements, found {byte_strides} bytes")
    if 0 in shape:  # It has no address, and so no device.
        return _borrow_array(np.empty(shape, dtype), None)
    device = _cuda_driver.device_of(address)
    if interface.get("stream") not in (None, stream):
        _cuda_driver.synchronize(device, interface["stream"])
    strides = [stride // dtype.itemsize for stride in byte_strides]
    return Borrowed(_native.Tensor.wrap(address, code, shape, strides, device), value)


def _is_addressable(array: np.ndarray) -> bool:
    """Whether the runtime can read the array in place."""
    return array.dtype.isnative and array.flags.aligned


def _borrow_array(array: np.ndarray, expected: np.dtype | None) -> Borrowed:
    if not _is_addressable(array):
        array = array.astype(array.dtype.newbyteorder("="))
    code = _code(array.dtype, expected)
    strides = tuple(stride // array.itemsize for stride in array.strides)
    handle = _native.Tensor.wrap(array.ctypes.data, code, array.shape, strides, "cpu")
    return Borrowed(handle, array)


def _to_array(value: object, expected: np.dtype | None) -> np.ndarray:
    """Plain Python numbers have no width, so they take the model's type if it can hold them."""
    array = np.asarray(value)
    is_plain = isinstance(value, list | tuple | int | float) and not isinstance(value, np.generic)
    if not is_plain or expected is None:
        return array
    fitting_kinds = {"b": "b", "i": "biu", "u": "biu"}.get(expected.kind, "biuf")
    if array.size and array.dtype.kind not in fitting_kinds:
        return array
    # Going through Python's integers makes NumPy refuse those out of range.
    return np.asarray(array.tolist(), expected).reshape(array.shape)


def _to_text(item: object) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="surrogateescape")
    if not isinstance(item, str):
        raise TypeError(f"expected strings, found {type(item).__name__}")
    return item


def borrow_tensor(value: object, expected: np.dtype | None, stream: int) -> Borrowed:
    if isinstance(value, ResidentTensor):
        return Borrowed(value._handle, None)
    if _speaks_dlpack(value):
        return borrow_dlpack(value, stream)
    if _has_cuda_interface(value):
        return _borrow_cuda_interface(value, stream)
    if expected is None or expected.kind != "O":
        return _borrow_array(_to_array(value, expected), expected)
    array = np.asarray(value, object)
    return Borrowed(_native.Tensor.from_strings(list(map(_to_text, array.flat)), array.shape), None)


# What NumPy and DLPack's producers raise for a value that they cannot convert or share.
REFUSALS = (BufferError, OverflowError, RuntimeError, TypeError, ValueError)


def borrow_output(name: str, value: object, stream: int) -> Borrowed:
    try:
        if _speaks_dlpack(value):
            return borrow_dlpack(value, stream, for_writing=True)
        if _has_cuda_interface(value):
            return _borrow_cuda_interface(value, stream, for_writing=True)
        if not isinstance(value, np.ndarray):
            raise TypeError(f"expected an array to write to, found {type(value).__name__}")
        if not (value.flags.writeable and _is_addressable(value)):
            raise ValueError("expected a writable, aligned array in the machine's byte order")
        return _borrow_array(value, None)
    except REFUSALS as error:
        raise InvalidArgumentError(f"output '{name}': {error}") from error
