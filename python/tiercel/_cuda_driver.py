"""The few calls of NVIDIA's driver that concern GPU memory which belongs to no Model.

A `device` is "cuda:N", and means that GPU's primary context, which the runtime and PyTorch use.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import weakref
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p

from tiercel._errors import DeviceError, Error, InvalidArgumentError, OutOfMemoryError

_ERRORS: dict[int, type[Error]] = {1: InvalidArgumentError, 2: OutOfMemoryError}
_POINTER_DEVICE_ORDINAL = 9


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise DeviceError(f"NVIDIA's driver is missing: {error}") from error


def _call(function: str, *arguments: object) -> None:
    if code := getattr(_library(), function)(*arguments):
        text = c_char_p()
        _library().cuGetErrorString(code, byref(text))
        reason = text.value.decode() if text.value else f"error {code}"
        raise _ERRORS.get(code, DeviceError)(f"{function}: {reason}")


@functools.cache
def _context(device: str) -> c_void_p:
    handle, context = c_int(), c_void_p()
    _call("cuInit", 0)
    _call("cuDeviceGet", byref(handle), int(device.removeprefix("cuda:")))
    _call("cuDevicePrimaryCtxRetain", byref(context), handle)
    return context


@contextlib.contextmanager
def _current(device: str) -> Iterator[None]:
    _call("cuCtxPushCurrent_v2", _context(device))
    try:
        yield
    finally:
        _call("cuCtxPopCurrent_v2", byref(c_void_p()))


def device_of(address: int) -> str:
    ordinal = c_int()
    _call("cuInit", 0)
    _call("cuPointerGetAttribute", byref(ordinal), _POINTER_DEVICE_ORDINAL, c_void_p(address))
    return f"cuda:{ordinal.value}"


def synchronize(device: str, stream: int | None = None) -> None:
    """Waits for a stream, or for all of them."""
    with _current(device):
        if stream is None:
            _call("cuCtxSynchronize")
        else:
            _call("cuStreamSynchronize", c_void_p(stream))


def copy(device: str, target: int, source: int, size: int) -> None:
    """Copies between any two addresses, after the default stream's work, and waits for that."""
    if size:
        with _current(device):
            _call("cuMemcpy", c_void_p(target), c_void_p(source), c_size_t(size))
            _call("cuStreamSynchronize", c_void_p(0))


def _free(device: str, address: c_void_p) -> None:
    with contextlib.suppress(Error), _current(device):
        _call("cuMemFree_v2", address)


class Allocation:
    """Uninitialised memory on a GPU, which is freed with this object."""

    def __init__(self, device: str, size: int) -> None:
        address = c_void_p()
        with _current(device):
            _call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
        self.address = address.value or 0
        weakref.finalize(self, _free, device, address).atexit = False  # type: ignore[misc]
