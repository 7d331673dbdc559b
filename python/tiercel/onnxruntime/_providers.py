"""Execution providers, as Tiercel's devices."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tiercel
from tiercel.onnxruntime import _errors

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
ProviderOptions = Sequence[Mapping[str, Any]]

_NO_LIMIT = 2**63 - 1


@dataclass(frozen=True)
class Provider:
    name: str
    options: dict[str, str]

    def load_options(self) -> dict[str, Any]:
        """Returns arguments of `tiercel.load`."""
        if self.name == CPU:
            return {"device": "cpu", "precision": "", "device_memory_limit": 0}
        return {
            "device": f"cuda:{self._number('device_id')}",
            "precision": "tf32" if self.options.get("use_tf32") in ("1", "True") else "",
            "device_memory_limit": min(self._number("gpu_mem_limit"), _NO_LIMIT),
        }

    @property
    def stream(self) -> int:
        """The caller's stream, whose work a run has to wait for; or zero."""
        return self._number("user_compute_stream") if self.name == CUDA else 0

    def _number(self, key: str) -> int:
        text = self.options.get(key, "0")
        if not text.isdecimal():
            raise _errors.InvalidArgument(f"{key}: expected a whole number, found {text!r}")
        return int(text)


def choose(providers: Providers | None, options: ProviderOptions | None) -> list[Provider]:
    """Returns those of the caller's providers that Tiercel has, in order."""
    if not providers:
        return [Provider(CPU, {})]
    if isinstance(providers, str) or (options and len(options) != len(providers)):
        raise _errors.InvalidArgument(
            f"providers: expected a list, as long as that of their options, found {providers!r}"
        )
    chosen = []
    for provider, shared in zip(providers, options or [{}] * len(providers), strict=True):
        name, own = (provider, shared) if isinstance(provider, str) else provider
        if name in (CPU, CUDA):
            texts = {str(key): str(value) for key, value in (own or {}).items()}
            chosen.append(Provider(name, {"device_id": "0", **texts} if name == CUDA else texts))
        else:
            warnings.warn(f"Tiercel has no {name}, and skips it", stacklevel=4)
    if not chosen:
        raise _errors.NotImplemented(f"providers: expected {CPU} or {CUDA}, found {providers}")
    return chosen


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    """Names CUDA if this package has the backend and the machine has NVIDIA's driver."""
    backend = os.path.join(os.path.dirname(tiercel.__file__), "lib/libtiercel_cuda.so")
    has_driver = any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg")))
    return [CUDA, CPU] if has_driver and os.path.exists(backend) else [CPU]


def get_device() -> str:
    return "GPU" if CUDA in get_available_providers() else "CPU"
