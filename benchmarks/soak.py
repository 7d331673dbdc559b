"""Measures whether memory grows over many runs, and over many loads.

./dev python -m benchmarks.soak minilm.onnx

The model takes int64 inputs of the shape [batch, length], as BERT does. The driver reports the
whole GPU's memory, so nothing else may use that GPU meanwhile.
"""

import argparse
import gc
import os
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tiercel
from benchmarks.cuda_driver import Driver

_ALLOWED_GROWTH = 0.01


def resident_bytes() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _feed(model: tiercel.Model, batch: int, length: int) -> dict[str, np.ndarray]:
    return {value.name: np.ones((batch, length), np.int64) for value in model.inputs}


def _is_flat(
    what: str, action: Callable[[], object], count: int, gauges: dict[str, Callable[[], int]]
) -> bool:
    """Compares the gauges after a tenth of the actions with the gauges at the end."""
    settled = {}
    for done in range(1, count + 1):
        action()
        if done == count // 10:
            settled = {name: gauge() for name, gauge in gauges.items()}
    flat = True
    for name, gauge in gauges.items():
        growth = gauge() / settled[name] - 1
        print(
            f"{count} {what}: {name} {settled[name] / 1e6:.1f} MB, then {growth:+.2%}", flush=True
        )
        flat &= growth < _ALLOWED_GROWTH
    return flat


def soak(path: Path, options: argparse.Namespace) -> bool:
    gauges: dict[str, Callable[[], int]] = {"resident memory": resident_bytes}
    if options.device != "cpu":
        driver = Driver()
        free_at_first = driver.free_bytes()
        gauges["GPU memory"] = lambda: free_at_first - driver.free_bytes()

    def load() -> tiercel.Model:
        return tiercel.load(path, device=options.device, threads=options.threads)

    model = load()
    session = model.session(plan_cache_size=options.plan_cache_size)
    feeds = [_feed(model, 1 + i % 2, 1 + i // 2) for i in range(10 * options.plan_cache_size)]
    choose = random.Random(0).choice
    runs = _is_flat("runs", lambda: session.run(choose(feeds)), options.runs, gauges)
    return _is_flat("loads", lambda: load().run(feeds[0]), options.loads, gauges) and runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--loads", type=int, default=1000)
    parser.add_argument(
        "--plan-cache-size", type=int, default=2, help="the runs have ten times as many shapes"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tiercel.convert(options.model, Path(folder) / "model.tier")
        sys.exit(0 if soak(Path(folder) / "model.tier", options) else 1)


if __name__ == "__main__":
    main()
