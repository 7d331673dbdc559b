"""Runs each model in each engine once, in parallel, for the tests to compare.

Every run has a process of its own, so that a crash fails one test and not the session.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from test.zoo import engines
from test.zoo.catalog import Variant
from test.zoo.export import export
from test.zoo.inputs import Arrays, make_inputs

CORES = len(os.sched_getaffinity(0))


def cases(variant: Variant, device: str) -> list[dict[str, Any]]:
    """The arguments of make_inputs for each run. The last repeats a shape with new contents."""
    if variant.is_text:
        small = [
            {"batch": 1, "length": 128},
            {"batch": 3, "length": 37, "padded": True},
            {"batch": 1, "length": 1},
            {"batch": 2, "length": 261, "padded": True},
            {"batch": 1, "length": 128, "padded": True, "seed": 1},
        ]
    else:
        small = [{"batch": 1}, {"batch": 3}, {"batch": 2}, {"batch": 1, "seed": 1}]
    # Large batches choose other kernels on a GPU, and are slow on a CPU.
    large = [{"batch": 32, "padded": variant.is_text}]
    return small if device == "cpu" else large + small


def run_cases(engine: engines.Engine, variant: Variant, device: str) -> list[Arrays]:
    return [engine(make_inputs(variant, **case)) for case in cases(variant, device)]


def run_onnx_runtime(variant: Variant, device: str, path: Path) -> list[Arrays]:
    return run_cases(engines.open_onnx_runtime(path, min(CORES, 4), spin=False), variant, device)


def run_pytorch_fp16(variant: Variant, device: str) -> list[Arrays]:
    return run_cases(engines.open_pytorch_fp16(variant, device), variant, device)


def run_tiercel(variant: Variant, device: str, path: Path, precision: str) -> list[list[Arrays]]:
    engine = engines.open_tiercel(path, 2, device, precision)
    # On a GPU a plan's first run is launched, a later one is captured, and the rest are replayed.
    return [run_cases(engine, variant, device) for _ in range(1 if device == "cpu" else 3)]


def list_plans(variant: Variant, device: str, path: Path) -> dict[int, Any]:
    """The steps of the plans that the benchmarks time, by batch size."""
    precision, batches = ("fp32", [1]) if device == "cpu" else ("fp16", [1, 32])
    options = ["--device", device, "--precision", precision, "--warmup", "0", "--runs", "1"]
    return {
        batch: engines.bench(path, make_inputs(variant, batch), [*options, "--profile"])["steps"]
        for batch in batches
    }


class ModelRuns:
    """Each method starts its work at the first call, and returns a Future of the result."""

    def __init__(self, folder: Path, device: str, jobs: int) -> None:
        self.folder = folder
        self.device = device
        self._free_jobs = threading.Semaphore(jobs)
        self._lock = threading.Lock()
        self._futures: dict[object, Future[Any]] = {}
        # Threads only wait for each other and for processes, so there is one for every task.
        self._threads = ThreadPoolExecutor(1000)

    def file(self, variant: Variant) -> Future[Path]:
        if (path := self.folder / variant.file_name).exists():
            return self._threads.submit(lambda: path)
        return self._start(export, variant, lambda: [self.folder])

    def onnx_runtime(self, variant: Variant) -> Future[list[Arrays]]:
        return self._start(
            run_onnx_runtime, variant, lambda: [self.device, self.file(variant).result()]
        )

    def pytorch_fp16(self, variant: Variant) -> Future[list[Arrays]]:
        either_exporter = replace(variant, exporter="torchscript")
        return self._start(run_pytorch_fp16, either_exporter, lambda: [self.device])

    def tiercel(self, variant: Variant, precision: str) -> Future[list[list[Arrays]]]:
        """Gives a list of passes, each with the outputs of every case, from one Model."""
        return self._start(
            run_tiercel, variant, lambda: [self.device, self.file(variant).result()], precision
        )

    def plans(self, variant: Variant) -> Future[dict[int, Any]]:
        return self._start(list_plans, variant, lambda: [self.device, self.file(variant).result()])

    def _start(
        self,
        work: Callable[..., Any],
        variant: Variant,
        await_arguments: Callable[[], list[Any]],
        *options: str,
    ) -> Future[Any]:
        def run_in_process() -> Any:
            arguments = await_arguments()
            context = multiprocessing.get_context("spawn")
            with self._free_jobs, ProcessPoolExecutor(1, mp_context=context) as process:
                return process.submit(work, variant, *arguments, *options).result()

        key = (work, variant, *options)
        with self._lock:
            if key not in self._futures:
                self._futures[key] = self._threads.submit(run_in_process)
            return self._futures[key]
