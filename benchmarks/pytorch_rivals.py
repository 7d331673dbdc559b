"""PyTorch in fp16, replayed as one CUDA graph, each rival in a process of its own.

The processes compile side by side, and are timed only when asked, so one at a time.
"""

import multiprocessing
import os
import signal
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

from benchmarks.gpu_workloads import Workload
from test.zoo.catalog import Variant
from test.zoo.inputs import Arrays

EAGER = "PyTorch eager, graph"
COMPILED = "PyTorch compiled, graph"
PLAIN = "PyTorch plain, compiled, graph"
WARM_UP_CALLS = 20


class Rival:
    """Starts to prepare at once. `outputs` and `median_ms` wait, and raise what went wrong."""

    def __init__(self, name: str, workload: Workload) -> None:
        self._process = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))
        self._pid = self._process.submit(os.getpid)
        self._prepared = self._process.submit(_prepare, name, workload)

    def wait(self, seconds: float) -> None:
        """Ends the process if it is not ready by then, after which `outputs` raises."""
        try:
            self._prepared.exception(seconds)
        except TimeoutError:
            os.kill(self._pid.result(), signal.SIGKILL)

    def outputs(self) -> Arrays:
        return self._prepared.result()

    def median_ms(self, calls: int) -> float:
        return self._process.submit(_time_replays, calls).result()


def forms_of(variant: Variant, which: str) -> list[str]:
    """The rivals that `which` stands for: "all", "fastest" or "none"."""
    plain = [PLAIN] if variant.is_text or variant.model == "vit" else []
    # The stock class of an encoder takes up to twice as long as its plain form.
    fastest = plain if variant.is_text else [COMPILED, *plain]
    return {"all": [EAGER, COMPILED, *plain], "fastest": fastest, "none": []}[which]


def build_rival(name: str, variant: Variant) -> Any:
    from benchmarks.plain_transformers import PlainEncoder, PlainVit
    from test.zoo.networks import build_network

    stock = build_network(variant)
    if name != PLAIN:
        return stock
    if variant.is_text:
        return PlainEncoder(stock.network, pooled="pooler_output" in variant.output_names).eval()
    return PlainVit(stock.network).eval()


@dataclass
class _Captured:
    replay: Callable[[], None]
    keep_alive: object


_captured: list[_Captured] = []


def _prepare(name: str, workload: Workload) -> Arrays:
    import torch
    import torch._inductor.config as inductor

    variant = workload.variant
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    inductor.freezing = True
    network = build_rival(name, variant).to("cuda", torch.float16)
    inputs = [torch.from_numpy(array).cuda() for array in workload.inputs().values()]
    inputs = [x.half() if x.is_floating_point() else x for x in inputs]
    if layout := {4: torch.channels_last, 5: torch.channels_last_3d}.get(inputs[0].ndim):
        network = network.to(memory_format=layout)
        inputs[0] = inputs[0].contiguous(memory_format=layout)
    if name != EAGER:
        network = torch.compile(network, dynamic=False)

    # Capture needs the libraries warmed up on a side stream.
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            network(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = network(*inputs)
    graph.replay()
    # The other rivals need what cuDNN's trials took.
    torch.cuda.empty_cache()
    _captured.append(_Captured(graph.replay, keep_alive=(network, inputs, outputs)))
    arrays = (output.float().cpu().numpy() for output in outputs)
    return dict(zip(variant.output_names, arrays, strict=True))


def _time_replays(calls: int) -> float:
    import torch

    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    milliseconds = []
    for _ in range(WARM_UP_CALLS + calls):
        start.record()
        _captured[0].replay()
        end.record()
        end.synchronize()
        milliseconds.append(start.elapsed_time(end))
    return float(statistics.median(milliseconds[WARM_UP_CALLS:]))
