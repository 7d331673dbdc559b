"""A session's profile, in the trace format that ONNX Runtime writes and Chrome reads."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import tiercel
from tiercel.onnxruntime._providers import CPU, CUDA

# ONNX Runtime's limit, which bounds the memory of a profile that is never ended.
_MOST_EVENTS = 1_000_000


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json"
        self._events: list[dict[str, Any]] = []

    def add_run(self, start_ns: int, steps: Iterable[tiercel.Step]) -> None:
        """Steps know only how long they took, so they are laid end to end."""
        start = at = (start_ns - self.start_ns) / 1000
        for step in steps:
            provider = CPU if step.device == "cpu" else CUDA
            details = {"op_name": step.op, "provider": provider, "kernel": step.kernel}
            self._add("Node", f"{step.name}_kernel_time", at, step.milliseconds * 1000, details)
            at += step.milliseconds * 1000
        self._add("Session", "model_run", start, (time.time_ns() - start_ns) / 1000, {})

    def write(self) -> str:
        with open(self._path, "w") as file:
            json.dump(self._events, file)
        return self._path

    def _add(self, kind: str, name: str, start: float, length: float, details: object) -> None:
        if len(self._events) < _MOST_EVENTS:
            thread = {"pid": os.getpid(), "tid": threading.get_native_id()}
            times = {"ph": "X", "ts": round(start), "dur": round(length)}
            self._events.append({"cat": kind, "name": name, **thread, **times, "args": details})
