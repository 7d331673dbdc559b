"""Loaded models."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercel import _native
from tiercel._dtypes import DTYPES
from tiercel._errors import InvalidArgumentError, checked_count
from tiercel._session import Session, Step, checked_mapping
from tiercel._tensors import is_on_gpu

# Values of a session's stream: none of the caller's, and CUDA's handle for the default stream.
_OWN_STREAM = 0
_DEFAULT_STREAM = 1


@dataclass(frozen=True)
class ValueInfo:
    """An input or an output of a model.

    A dimension that is not fixed appears as its name, or as None if it has none. `shape` is None
    if even the rank is not fixed.
    """

    name: str
    dtype: np.dtype
    shape: tuple[int | str | None, ...] | None


def _describe(
    name: str, code: int, sizes: tuple[int, ...] | None, dim_names: tuple[str, ...]
) -> ValueInfo:
    if sizes is None:
        return ValueInfo(name, DTYPES[code], None)
    dims = zip(sizes, dim_names, strict=True)
    return ValueInfo(name, DTYPES[code], tuple(n if n >= 0 else text or None for n, text in dims))


class Model:
    """Made by `tiercel.load`. It is immutable, and any number of threads may use it."""

    def __init__(self, handle: _native.ModelHandle) -> None:
        self._handle = handle
        self._device, self._precision, inputs, outputs = _native.describe_model(handle)
        self._inputs = tuple(_describe(*value) for value in inputs)
        self._outputs = tuple(_describe(*value) for value in outputs)
        self._idle_sessions: dict[int, list[Session]] = {_OWN_STREAM: [], _DEFAULT_STREAM: []}

    @property
    def device(self) -> str:
        return self._device

    @property
    def precision(self) -> str:
        return self._precision

    @property
    def inputs(self) -> tuple[ValueInfo, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[ValueInfo, ...]:
        return self._outputs

    def run(
        self,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        *,
        out: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Runs the model and returns its outputs by name, which belong to the caller.

        Args:
            inputs: NumPy arrays, or anything that speaks DLPack, on the host or the model's GPU.
            outputs: The names of the outputs wanted; by default all, in the model's order.
            out: Dense arrays to write some of the outputs to. They are returned as they are.

        The other results are NumPy arrays, or `DeviceTensor`s if any input is on the GPU.
        """
        # GPU arrays are ordered with their producer on the default stream. Without any, each
        # thread's session has a stream of its own, and the runs overlap.
        stream = _OWN_STREAM
        if self._device != "cpu":
            buffers = checked_mapping("out", {} if out is None else out)
            if any(
                map(is_on_gpu, [*checked_mapping("inputs", inputs).values(), *buffers.values()])
            ):
                stream = _DEFAULT_STREAM
        idle = self._idle_sessions[stream]
        try:
            session = idle.pop()
        except IndexError:
            session = Session(self, stream, plan_cache_size=0)
        try:
            return session.run(inputs, outputs, out=out)
        finally:
            idle.append(session)

    def session(self, *, stream: int | None = None, plan_cache_size: int | None = None) -> Session:
        """Returns a session of the caller's own.

        Args:
            stream: The handle of the CUDA stream to work on; by default, CUDA's default stream.
            plan_cache_size: How many sets of input shapes to keep plans for.
        """
        plans = checked_count("plan_cache_size", plan_cache_size)
        if self._device != "cpu":
            # PyTorch calls the default stream 0.
            return Session(self, checked_count("stream", stream or _DEFAULT_STREAM, 64), plans)
        if stream is not None:
            raise InvalidArgumentError("stream: expected None, since the model is on the CPU")
        return Session(self, _OWN_STREAM, plans)

    def profile(self, inputs: Mapping[str, Any]) -> list[Step]:
        """Returns the steps of a warm run on `inputs`, each with its kernel and its time."""
        session = self.session()
        session.run(inputs)
        session.profiling = True
        session.run(inputs)
        return session.steps

    def __repr__(self) -> str:
        inputs, outputs = ([v.name for v in values] for values in (self._inputs, self._outputs))
        return f"<tiercel.Model {inputs} -> {outputs} on {self._device} in {self._precision}>"
