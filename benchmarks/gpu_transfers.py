"""Times runs on a GPU from the caller's host arrays to host arrays, against the device's own time.

python -m benchmarks.gpu_transfers
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
import torch

import tiercel
from benchmarks.gpu_workloads import Workload
from test.zoo.catalog import Variant
from test.zoo.export import DEFAULT_FOLDER, export_all
from test.zoo.inputs import Arrays

# A run may take its device time, plus its bytes at this rate, plus the slack.
BYTES_PER_MS = 20e6
SLACK_MS = 0.05
BATCHES = {"resnet50": [1, 8, 32, 256], "mobilenetv2": [1, 32], "bert": [1, 32], "minilm": [256]}
# As many bytes out as in, and next to no work: the copies alone.
RELU = '<ir_version: 10, opset_import: ["": 21]> m (float[n] x) => (float[n] y) { y = Relu(x) }'

Tensors = dict[str, Any]  # NumPy's or PyTorch's.


def median_ms(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 8 or (sum(times) < 0.2 and len(times) < 300):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[3:])


def queued_ms(lanes: list[tuple[tiercel.Session, Tensors, Tensors]]) -> float:
    """The time a run, when each session gets its next as soon as its last has ended."""
    runs = 30

    def burst() -> None:
        for turn in range(runs):
            session, inputs, out = lanes[turn % len(lanes)]
            if len(lanes) > 1:
                session.wait()
            session.enqueue(inputs, out=out)
        for session, _, _ in lanes:
            session.wait()

    return median_ms(burst) / runs


def pin(model: tiercel.Model, arrays: Arrays) -> Arrays:
    pinned = {name: model.pinned_empty(x.shape, x.dtype) for name, x in arrays.items()}
    for name, array in arrays.items():
        pinned[name][...] = array
    return pinned


def to_device(arrays: Arrays) -> Tensors:
    return {name: torch.from_numpy(x).cuda() for name, x in arrays.items()}


def link_ms(arrays: Arrays, upload: bool) -> float:
    host = torch.empty(sum(x.nbytes for x in arrays.values()), dtype=torch.uint8, pin_memory=True)
    device = host.cuda()
    return median_ms(lambda: device.copy_(host) if upload else host.copy_(device))


def measure(label: str, model: tiercel.Model, inputs: Arrays) -> str:
    outputs = model.run(inputs)
    size = sum(x.nbytes for x in [*inputs.values(), *outputs.values()])
    device = queued_ms([(model.session(), to_device(inputs), to_device(outputs))])
    plain = median_ms(lambda: model.run(inputs))
    bound = device + size / BYTES_PER_MS + SLACK_MS
    lanes = [(model.session(stream="own"), pin(model, inputs), pin(model, outputs)) for _ in "abc"]
    overlapped = queued_ms(lanes[:2]), queued_ms(lanes)
    slowest = max(device, link_ms(inputs, upload=True), link_ms(outputs, upload=False))
    times = " | ".join(f"{ms:.3f}" for ms in (device, plain, bound, *overlapped, slowest))
    return f"| {label} | {size / 1e6:.1f} | {times} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the exports")
    arguments = parser.parse_args()
    variants = [Variant(name, "seeded", "torchscript") for name in BATCHES]
    paths = export_all(variants, arguments.folder, jobs=len(variants))
    print(f"{torch.cuda.get_device_name()}, fp16, in ms")
    print(
        "| Model, batch | MB | Device | NumPy to NumPy | Bound | 2 in flight | 3 | Device or link |"
    )
    for name, variant, path in zip(BATCHES, variants, paths, strict=True):
        model = tiercel.load(path, device="cuda", precision="fp16")
        for batch in BATCHES[name]:
            print(measure(f"{name}, {batch}", model, Workload(variant, batch).inputs()), flush=True)
    model = tiercel.load(onnx.parser.parse_model(RELU).SerializeToString(), device="cuda")
    for count in (2**14, 2**16, 2**18, 2**20, 2**23, 2**26):
        x = np.random.default_rng(0).standard_normal(count, np.float32)
        print(measure(f"Relu, {count}", model, {"x": x}), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
