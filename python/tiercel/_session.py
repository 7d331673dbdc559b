"""Sessions: one caller's arena and plans."""

from __future__ import annotations

import array
import contextlib
import numbers
import os
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercel import _native, _tensors, _values
from tiercel._dtypes import CODES, DTYPES
from tiercel._errors import Error, InvalidArgumentError


@dataclass(frozen=True)
class Step:
    """A kernel that ran. `dtype` and `shape` are those of its first output."""

    name: str
    op: str
    kernel: str
    device: str
    dtype: np.dtype | None
    shape: tuple[int, ...]
    milliseconds: float


def check_names(what: str, names: Iterable[object]) -> None:
    for name in names:
        if not isinstance(name, str) or "\0" in name:
            raise InvalidArgumentError(f"{what}: expected names as strings, found {name!r}")


def checked_mapping(what: str, value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        found = type(value).__name__
        raise InvalidArgumentError(f"{what}: expected a dict from names to arrays, found {found}")
    check_names(what, value)
    return value


class Session:
    """Made by `Model.session`. Calls from several threads take turns."""

    _handle: _native.Session
    _lock: threading.Lock

    def __init__(
        self,
        model: _native.Model,
        inputs: Sequence[_values.ValueInfo],
        outputs: Sequence[_values.ValueInfo],
        *,
        stream: int,
        plan_cache_size: int = 0,
        arena_owner: Session | None = None,
        state: Mapping[str, str] | None = None,
        random_series: int = 0,
    ) -> None:
        self._in_flight: list[object] = []
        self._model = model
        pairs = dict(checked_mapping("state", {} if state is None else state))
        check_names("state", pairs.values())
        with arena_owner._lock if arena_owner else contextlib.nullcontext():
            self._handle = _native.Session(
                model,
                plan_cache_size=plan_cache_size,
                stream=stream,
                share_arena_with=arena_owner._handle if arena_owner else None,
                state=pairs,
                random_series=random_series,
            )
        self._stream = stream
        self._on_gpu = model.device != "cpu"
        self._inputs = {value.name: value for value in inputs}
        self._outputs = {value.name: value for value in outputs}
        self._output_names = tuple(v.name for v in outputs if v.name not in pairs.values())
        self._numeric_outputs = {
            v.name: CODES[v.dtype] for v in outputs if v.dtype in CODES and not v.containers
        }
        self._takes_arrays = self._numeric_outputs.keys() == self._outputs.keys() and not any(
            value.containers for value in inputs
        )
        self._timeout: float | None = None
        self._lock = threading.Lock()
        self._profiling = False
        _sessions.add(self)

    def run(
        self,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        *,
        out: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Runs the model; see `Model.run`."""
        if self._takes_arrays and outputs is None and out is None and type(inputs) is dict:
            with self._lock:
                arrays = self._handle.run_arrays(inputs, self._output_names)
                if arrays is not None:
                    self._in_flight.clear()
                    return arrays
        return self._run(inputs, outputs, out)

    def _run(
        self,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None,
        out: Mapping[str, Any] | None,
        gpu_outputs: Collection[str] | None = None,
        stop: _native.StopFlag | None = None,
    ) -> dict[str, Any]:
        """`gpu_outputs` stay on the model's GPU: by default all, if any input is there."""
        out = checked_mapping("out", {} if out is None else out)
        targets: dict[str, _native.Tensor | None] = dict.fromkeys(self._select(outputs))
        borrowed, buffers = self._borrow(inputs, out)
        targets.update({name: buffer.handle for name, buffer in buffers.items()})
        if self._on_gpu:
            if gpu_outputs is None:
                gpu_outputs = targets if any(map(_tensors.is_on_gpu, inputs.values())) else ()
            for name in targets.keys() & gpu_outputs & self._numeric_outputs.keys() - out.keys():
                code = self._numeric_outputs[name]
                targets[name] = self._model.create_tensor(code, (0,))
        handles = {name: tensor.handle for name, tensor in borrowed.items()}
        with self._lock:
            try:
                self._handle.watch(stop)
                results = self._handle.run(handles, targets)
            finally:
                self._handle.watch(None)
            self._in_flight.clear()
        return {
            name: out[name]
            if name in out
            else _values.to_value(result, self._outputs[name].containers)
            for name, result in zip(targets, results, strict=True)
        }

    def _run_beside(
        self,
        inputs: dict[str, _native.Tensor],
        outputs: dict[str, Any],
        meanwhile: Callable[[], bool],
    ) -> None:
        """Queues a run, calls `meanwhile`, and waits for the run unless that returns True."""
        with self._lock:
            is_left_queued = False
            try:
                self._handle.enqueue(inputs, outputs)
                is_left_queued = meanwhile()
            finally:
                if not is_left_queued:
                    self._handle.wait()

    def enqueue(self, inputs: Mapping[str, Any], *, out: Mapping[str, Any]) -> None:
        """Queues a run on the session's CUDA stream that computes the outputs in `out`.

        The host must leave all the arrays alone until `wait`. On the CPU the run happens at once.
        """
        if not checked_mapping("out", out):
            raise InvalidArgumentError("out: expected at least one buffer, found none")
        borrowed, buffers = self._borrow(inputs, out)
        with self._lock:
            self._in_flight.append((borrowed, buffers))
            self._handle.enqueue(
                {name: tensor.handle for name, tensor in borrowed.items()},
                {name: buffer.handle for name, buffer in buffers.items()},
            )

    def wait(self) -> None:
        """Waits for the queued runs, and raises what went wrong on the device."""
        with self._lock:
            try:
                self._handle.wait()
            finally:
                self._in_flight.clear()

    def cancel(self) -> None:
        """From another thread: ends the run in progress, if any, with `CancelledError`."""
        self._handle.cancel()

    @property
    def timeout(self) -> float | None:
        """The seconds after which a run ends with `TimedOutError`; None for no limit."""
        return self._timeout

    @timeout.setter
    def timeout(self, seconds: float | None) -> None:
        if seconds is not None and not (isinstance(seconds, numbers.Real) and seconds > 0):
            raise InvalidArgumentError(f"timeout: expected a positive number, found {seconds!r}")
        with self._lock:
            self._handle.set_timeout(float(seconds or 0))
            self._timeout = seconds

    def prepare(self, shapes: Mapping[str, Iterable[int]]) -> int:
        """Plans for inputs of these shapes, and returns the run's peak of `Model.device_bytes`."""
        try:
            # An array of int64 says what is wrong with a size.
            dims: dict[str, Sequence[int]] = {
                name: array.array("q", tuple(shape)).tolist()
                for name, shape in checked_mapping("shapes", shapes).items()
            }
            with self._lock:
                return self._handle.prepare(dims)
        except (OverflowError, TypeError) as error:
            raise InvalidArgumentError(f"shapes: expected tuples of sizes: {error}") from error

    def release_memory(self) -> None:
        """Frees the arena and the plans. The next run makes them again."""
        with self._lock:
            self._handle.release_memory()

    @property
    def profiling(self) -> bool:
        """While true, runs time each step, which makes them slower."""
        return self._profiling

    @profiling.setter
    def profiling(self, enabled: bool) -> None:
        with self._lock:
            self._profiling = bool(enabled)
            self._handle.set_profiling(self._profiling)

    @property
    def steps(self) -> list[Step]:
        """The kernels of the last run, in order."""
        with self._lock:
            steps = self._handle.steps
        return [
            Step(
                s.name,
                s.op,
                s.kernel,
                s.device,
                DTYPES.get(s.dtype),
                tuple(s.shape),
                s.milliseconds,
            )
            for s in steps
        ]

    @property
    def arena_bytes(self) -> int:
        """The size of the memory that holds a run's intermediate tensors."""
        with self._lock:
            return self._handle.arena_bytes

    def __del__(self) -> None:
        # The device may still be using the arrays that are about to be dropped.
        if self._in_flight:
            with contextlib.suppress(Error):
                self.wait()

    def _select(self, outputs: Iterable[str] | None) -> Iterable[str]:
        if outputs is None:
            return self._output_names
        names = list(outputs) if isinstance(outputs, Iterable) else []
        if isinstance(outputs, str) or not names:
            raise InvalidArgumentError(f"outputs: expected a list of names, found {outputs!r}")
        check_names("outputs", names)
        return names

    def _borrow(
        self, inputs: Mapping[str, Any], out: Mapping[str, Any]
    ) -> tuple[dict[str, _tensors.Borrowed], dict[str, _tensors.Borrowed]]:
        borrowed = {
            name: _values.borrow_input(name, value, self._inputs.get(name), self._stream)
            for name, value in checked_mapping("inputs", inputs).items()
        }
        buffers = {
            name: _tensors.borrow_output(name, value, self._stream) for name, value in out.items()
        }
        return borrowed, buffers


def _recover_from_fork() -> None:
    """The child has only the thread that forked, so no other will release a session's lock."""
    _native.set_main_thread(threading.get_ident())
    for session in list(_sessions):
        session._lock = threading.Lock()


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()
_native.set_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=_recover_from_fork)
