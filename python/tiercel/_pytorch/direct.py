"""Runs a model from PyTorch's memory into PyTorch's memory.

Finding and guarding a compiled graph's arguments costs PyTorch about as much as DLPack costs
`Model.run`, which on a GPU is a fifth of a small model's time. So a repeated call does without it.

Like PyTorch's own operators, it returns once the run is queued. PyTorch's allocator hands freed
memory only to later work of the same stream, so nothing has to be kept alive.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

import tiercel
from tiercel import _native
from tiercel._dtypes import CODES
from tiercel._model import DEFAULT_STREAM, OWN_STREAM


def _has_memory_on(value: object, device: torch.device) -> bool:
    return isinstance(value, torch.Tensor) and value.device == device and value.numel() > 0


class DirectRun:
    """Repeats a run that `Model.run` has made, on other tensors of the same shapes and types."""

    def __init__(
        self,
        model: tiercel.Model,
        places: Mapping[str, int],
        results: Sequence[torch.Tensor],
        limits: Mapping[str, int] | None,
    ) -> None:
        """`places` has each input's position among a call's arguments. See `safe_limits`."""
        self._model = model
        self._device = results[0].device
        self._on_gpu = self._device.type == "cuda"
        self._may_leave_queued = self._on_gpu and limits is not None
        self._limits = [(places[name], limit) for name, limit in (limits or {}).items()]
        self._stream = torch.cuda.default_stream(self._device) if self._on_gpu else None
        self._inputs = [(x.name, places[x.name], CODES[x.dtype]) for x in model.inputs]
        self._outputs = [
            (y.name, tuple(like.shape), like.dtype, CODES[y.dtype])
            for y, like in zip(model.outputs, results, strict=True)
        ]

    @staticmethod
    def can_repeat(
        model: tiercel.Model, inputs: Sequence[object], results: Sequence[torch.Tensor]
    ) -> bool:
        device = torch.device(model.device)
        types = [f"torch.{y.dtype.name}" for y in model.outputs]
        return all(_has_memory_on(value, device) for value in (*inputs, *results)) and types == [
            str(result.dtype) for result in results
        ]

    def is_in_order(self) -> bool:
        """Whether a run would follow the work that PyTorch has queued."""
        return not (self._on_gpu and torch._C._cuda_getCurrentRawStream(self._device.index))

    def __call__(
        self, arguments: Sequence[Any], meanwhile: Callable[[], object]
    ) -> list[torch.Tensor]:
        """Calls `meanwhile` while a GPU works."""
        wrap, device, model = _native.Tensor.wrap, self._model.device, self._model
        inputs, outputs, results = {}, {}, []
        for name, place, code in self._inputs:
            x = arguments[place]
            inputs[name] = wrap(x.data_ptr(), code, x.shape, x.stride(), device)
        for name, shape, dtype, code in self._outputs:
            results.append(y := torch.empty(shape, dtype=dtype, device=self._device))
            outputs[name] = wrap(y.data_ptr(), code, shape, (), device)
        cannot_fail = self._start_checking(arguments)

        def beside() -> bool:
            meanwhile()
            return cannot_fail()

        stream = DEFAULT_STREAM if self._on_gpu else OWN_STREAM
        model._on_stream(stream, lambda session: session._run_beside(inputs, outputs, beside))
        return results

    def _start_checking(self, arguments: Sequence[Any]) -> Callable[[], bool]:
        """Queues copies of the indices ahead of the run, so that reading them leaves it going."""
        if not (self._may_leave_queued and self._limits) or self._stream is None:
            return lambda: self._may_leave_queued
        copies = [(arguments[i].to("cpu", non_blocking=True), limit) for i, limit in self._limits]
        copied = self._stream.record_event()

        def are_in_range() -> bool:
            copied.synchronize()
            arrays = [(copy.numpy(), limit) for copy, limit in copies]
            return all(array.min() >= 0 and array.max() < limit for array, limit in arrays)

        return are_in_range
