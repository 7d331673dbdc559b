"""Loaded models."""

from __future__ import annotations

import array
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from tiercel import _native
from tiercel._dtypes import CODES
from tiercel._errors import InvalidArgumentError, checked_count
from tiercel._origin import Origin
from tiercel._session import Session, Step, checked_mapping
from tiercel._session_pool import SessionPool
from tiercel._tensors import ResidentTensor, is_on_gpu
from tiercel._values import ValueInfo, describe

# Values of a session's stream: none of the caller's, and CUDA's handle for the default stream.
OWN_STREAM = 0
DEFAULT_STREAM = 1

_Result = TypeVar("_Result")


def _type_and_shape(dtype: DTypeLike, shape: int | Iterable[int]) -> tuple[int, list[int]]:
    try:
        sizes = array.array("q", tuple(shape) if isinstance(shape, Iterable) else (shape,))
        return CODES[np.dtype(dtype)], sizes.tolist()
    except (KeyError, OverflowError, TypeError) as error:
        raise InvalidArgumentError(
            f"expected a shape and a type of numbers, found {shape!r} and {dtype!r}"
        ) from error


class Model:
    """Made by `tiercel.load`. It is immutable, and any number of threads may use it."""

    def __init__(self, handle: _native.Model, origin: Origin) -> None:
        self._handle = handle
        self._origin = origin
        self._device = handle.device
        self._precision = handle.precision
        self._inputs = tuple(map(describe, handle.inputs))
        self._outputs = tuple(map(describe, handle.outputs))
        self._metadata = MappingProxyType(handle.metadata)
        self._pools = {OWN_STREAM: SessionPool(), DEFAULT_STREAM: SessionPool()}
        # Or else each new session of `run` would repeat the draws of a seeded operator.
        self._random_series = itertools.count()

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

    @property
    def metadata(self) -> Mapping[str, str]:
        return self._metadata

    @property
    def host_bytes(self) -> int:
        """What the model, its sessions and their results hold now, as the limit counts it."""
        return self._handle.host_bytes

    @property
    def device_bytes(self) -> int:
        """Likewise on the device. On the CPU it is `host_bytes`."""
        return self._handle.device_bytes

    def run(
        self,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        *,
        out: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Runs the model and returns its outputs by name, which belong to the caller.

        Args:
            inputs: NumPy arrays, or anything that has DLPack or `__cuda_array_interface__`, on the
                host or the model's GPU.
                Sequences are lists, maps are dicts, and an empty optional is None.
            outputs: The names of the outputs wanted; by default all, in the model's order.
            out: Dense arrays to write some of the outputs to. They are returned as they are.

        The other results are NumPy arrays, or `DeviceTensor`s if any input is on the GPU.
        """
        if outputs is not None and isinstance(outputs, Iterator):
            outputs = list(outputs)  # The pool may run twice.
        return self._with_session(inputs, out, lambda s: s.run(inputs, outputs, out=out))

    def _with_session(
        self,
        inputs: Mapping[str, Any],
        out: Mapping[str, Any] | None,
        work: Callable[[Session], _Result],
    ) -> _Result:
        """Lends `work` a session for a run on these arrays."""
        # GPU arrays are ordered with their producer on the default stream. Without any, each
        # thread's session has a stream of its own, and the runs overlap.
        stream = OWN_STREAM
        if self._device.startswith("cuda"):
            buffers = checked_mapping("out", {} if out is None else out)
            if any(
                map(is_on_gpu, [*checked_mapping("inputs", inputs).values(), *buffers.values()])
            ):
                stream = DEFAULT_STREAM
        return self._on_stream(stream, work)

    def _on_stream(self, stream: int, work: Callable[[Session], _Result]) -> _Result:
        return self._pools[stream].run(lambda: self._pooled_session(stream), work)

    def session(
        self,
        *,
        stream: int | Literal["own"] | None = None,
        plan_cache_size: int | None = None,
        share_arena_with: Session | None = None,
        state: Mapping[str, str] | None = None,
        random_series: int = 0,
    ) -> Session:
        """Returns a session of the caller's own.

        Args:
            stream: The handle of the CUDA stream to work on; by default, CUDA's default stream.
                With "own" the session makes one, so that its runs overlap with other sessions'.
            plan_cache_size: How many sets of input shapes to keep plans for.
            share_arena_with: A session on the same device, with which this one takes turns.
            state: For some inputs, the output that the session is to keep and feed to them when a
                later run leaves them out. Those outputs are returned only if asked for.
            random_series: Seeded operators draw alike in sessions that have the same number here.
        """
        plans = checked_count("plan_cache_size", plan_cache_size)
        if not isinstance(share_arena_with, Session | None):
            raise InvalidArgumentError(
                f"share_arena_with: expected a Session, found {share_arena_with!r}"
            )
        on_cuda = self._device.startswith("cuda")
        if not on_cuda and stream not in (None, "own"):
            where = "the CPU" if self._device == "cpu" else self._device
            raise InvalidArgumentError(f"stream: expected None, since the model is on {where}")
        handle = OWN_STREAM
        if on_cuda and stream != "own":
            # PyTorch calls the default stream 0.
            handle = checked_count("stream", stream or DEFAULT_STREAM, 64)
        series = 0 if random_series == 0 else checked_count("random_series", random_series)
        return Session(
            self._handle,
            self._inputs,
            self._outputs,
            stream=handle,
            plan_cache_size=plans,
            arena_owner=share_arena_with,
            state=state,
            random_series=series,
        )

    def pinned_empty(self, shape: int | Iterable[int], dtype: DTypeLike = np.float32) -> np.ndarray:
        """Returns an uninitialised array that the model's GPU copies at the link's full speed.

        Use it as an input or in `out`, again and again, since it is slow to make. A forked child
        must not touch it. For a model on the CPU it is an ordinary array.
        """
        return self._handle.create_pinned_tensor(*_type_and_shape(dtype, shape)).as_array()

    def resident_empty(self, shape: int | Iterable[int], dtype: DTypeLike) -> ResidentTensor:
        """Returns uninitialised memory on the model's device, such as a decoder's pool of pages."""
        return ResidentTensor(self._handle.create_tensor(*_type_and_shape(dtype, shape)))

    def release_memory(self) -> None:
        """Frees the arenas and plans that `run` has kept."""
        for pool in self._pools.values():
            pool.clear()

    def profile(self, inputs: Mapping[str, Any]) -> list[Step]:
        """Returns the steps of a warm run on `inputs`, each with its kernel and its time."""
        session = self.session()
        session.run(inputs)
        session.profiling = True
        session.run(inputs)
        return session.steps

    def _pooled_session(self, stream: int) -> Session:
        series = next(self._random_series)
        return Session(
            self._handle, self._inputs, self._outputs, stream=stream, random_series=series
        )

    def __reduce__(self) -> tuple[Callable[[Origin], Model], tuple[Origin]]:
        return open_model, (self._origin.portable(),)

    def __copy__(self) -> Model:
        return self

    def __deepcopy__(self, memo: object) -> Model:
        return self

    def __repr__(self) -> str:
        inputs, outputs = ([v.name for v in values] for values in (self._inputs, self._outputs))
        return f"<tiercel.Model {inputs} -> {outputs} on {self._device} in {self._precision}>"


def open_model(origin: Origin) -> Model:
    return Model(*origin.load())
