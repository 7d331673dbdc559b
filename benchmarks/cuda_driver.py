"""Asks the CUDA driver how much of the GPU's memory is free."""

import ctypes


class Driver:
    """Holds the first GPU's context, so that it is not counted as a model's memory."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        self._driver.cuInit(0)
        self._driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        self._driver.cuCtxSetCurrent(context)

    def free_bytes(self) -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        if self._driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) != 0:
            raise RuntimeError("the driver did not report the GPU's memory")
        return free.value
