"""Measures what a server sees on a GPU in fp16: the first answer, new shapes, and memory.

No cache of kernels is used while timing.

python -m benchmarks.gpu_serving [--json FILE]
"""

import argparse
import gc
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import tiercel
from benchmarks.cuda_driver import Driver
from test.zoo import engines
from test.zoo.catalog import MODELS, Variant
from test.zoo.export import DEFAULT_FOLDER, export_all
from test.zoo.inputs import Arrays, make_inputs

REQUESTS = 500
LONGEST = 512
LARGEST_BATCH = 32
COPIES = 4


def seconds_to_first_answer(variant: Variant, path: Path) -> float:
    """From the start of `tiercel run` to its end."""
    inputs = path.with_suffix(".npz")
    np.savez(inputs, allow_pickle=False, **make_inputs(variant, 1))
    command = [engines.command_line(), "run", str(path), str(inputs), "--device", "cuda"]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def new_shape_delays(variant: Variant, path: Path) -> dict[str, float]:
    """Serves requests of random shapes, and then finds the warm time of each."""
    session = tiercel.load(path, device="cuda").session()
    shapes = np.random.default_rng(0).integers(1, [LARGEST_BATCH + 1, LONGEST + 1], (REQUESTS, 2))
    requests = [make_inputs(variant, batch, length) for batch, length in shapes.tolist()]

    def milliseconds(inputs: Arrays) -> float:
        start = time.perf_counter()
        session.run(inputs, outputs=["pooler_output"])
        return 1000 * (time.perf_counter() - start)

    served = np.array([milliseconds(inputs) for inputs in requests])
    warm = np.array([min(milliseconds(inputs) for _ in range(3)) for inputs in requests])
    excess = served - warm
    shares = served / np.maximum(2 * warm, warm + 1)
    return {
        "median ms over warm": float(np.median(excess)),
        "99th percentile ms over warm": float(np.percentile(excess, 99)),
        "99th percentile of time / max(2 warm, warm + 1 ms)": float(np.percentile(shares, 99)),
    }


def memory(variant: Variant, path: Path, batch: int, driver: Driver) -> dict[str, float]:
    """Loads several copies, of which the first is the figure with everything counted.

    Weights and tensors take pages of their own. Kernels' code goes in pages that the driver shares
    out, so the cheapest copy bounds what a model takes without it.
    """
    gc.collect()
    inputs = make_inputs(variant, batch)
    sessions, used = [], []
    for _ in range(COPIES):
        before = driver.free_bytes()
        sessions.append(tiercel.load(path, device="cuda").session())
        outputs = [sessions[-1].run(inputs) for _ in range(3)][-1]
        used.append(before - driver.free_bytes())
    ends = sum(array.nbytes for array in [*inputs.values(), *outputs.values()])
    base = path.stat().st_size + sessions[0].arena_bytes + ends
    return {
        "file and tensors MB": base / 1e6,
        "used MB": used[0] / 1e6,
        "used MB without code": min(used) / 1e6,
        "ratio": used[0] / base,
        "ratio without code": min(used) / base,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the exports")
    parser.add_argument("--json", type=Path, help="write the results to this file")
    arguments = parser.parse_args()
    variants = [Variant(name, "seeded") for name in MODELS]
    sources = export_all(variants, arguments.folder, jobs=len(variants))
    driver = Driver()
    results: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        for variant, source in zip(variants, sources, strict=True):
            path = Path(folder) / f"{variant.model}.tier"
            tiercel.convert(source, path, precision="fp16")
            os.environ["TIERCEL_CUDA_CACHE"] = "none"
            found: dict[str, Any] = {"first answer s": seconds_to_first_answer(variant, path)}
            if variant.model == "bert":
                found["new shapes"] = new_shape_delays(variant, path)
            os.environ["TIERCEL_CUDA_CACHE"] = folder
            for batch in (1, LARGEST_BATCH):
                found[f"memory at batch {batch}"] = memory(variant, path, batch, driver)
            print(variant.model, found, flush=True)
            results[variant.model] = found
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
