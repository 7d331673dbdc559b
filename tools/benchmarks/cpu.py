"""Times Tiercel, ONNX Runtime and OpenVINO on the CPU, in fp32, taking turns.

    python -m tools.benchmarks.cpu [--threads 2] [--json FILE] [--chart FILE]

An engine is timed only after its outputs agree with ONNX Runtime's.
"""

import argparse
import re
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path

from tools.benchmarks.report import TIERCEL, Row, make_parser, publish
from tools.models import engines
from tools.models.catalog import Variant
from tools.models.export import export_all
from tools.models.inputs import Arrays, make_inputs

ONNX_RUNTIME = "ONNX Runtime"
# Lets the last engine's threads stop spinning before the next one starts.
PAUSE_SECONDS = 0.15
LEAST_CALLS_PER_TURN = 2


def time_turn(engine: engines.Engine, inputs: Arrays, seconds: float) -> list[float]:
    time.sleep(PAUSE_SECONDS)
    engine(inputs)  # Wakes the threads and refills the caches.
    milliseconds: list[float] = []
    while len(milliseconds) < LEAST_CALLS_PER_TURN or sum(milliseconds) < 1000 * seconds:
        start = time.perf_counter()
        engine(inputs)
        milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds


def measure(variant: Variant, path: Path, batch: int, arguments: argparse.Namespace) -> Row:
    inputs = make_inputs(variant, batch)
    contenders = {
        TIERCEL: engines.open_tiercel(path, arguments.threads),
        ONNX_RUNTIME: engines.open_onnx_runtime(path, arguments.threads),
        "OpenVINO": engines.open_openvino(path, arguments.threads, inputs),
    }
    row = Row(variant.model, batch)
    expected = contenders[ONNX_RUNTIME](inputs)
    for name, engine in contenders.items():
        row.error[name] = max(engines.relative_errors(engine(inputs), expected).values())
        if row.error[name] > engines.FP32_TOLERANCE:
            row.failure[name] = f"relative error {row.error[name]:.1e}"

    times: dict[str, list[float]] = {name: [] for name in contenders if name not in row.failure}
    for _ in range(arguments.rounds):
        for name, samples in times.items():
            samples.extend(time_turn(contenders[name], inputs, arguments.turn_seconds))
    row.median_ms = {name: statistics.median(samples) for name, samples in times.items()}
    return row


def processor_name() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else "CPU"


def main() -> int:
    parser = make_parser(__doc__, batches=[1])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=8, help="turns that each engine takes")
    parser.add_argument("--turn-seconds", type=float, default=0.4)
    arguments = parser.parse_args()
    variants = [Variant(name, arguments.weights, arguments.exporter) for name in arguments.models]
    paths = export_all(variants, arguments.folder, jobs=1)
    rows = [
        measure(variant, path, batch, arguments)
        for variant, path in zip(variants, paths, strict=True)
        for batch in arguments.batches
    ]
    title = (
        f"{processor_name()}, fp32, {arguments.threads} threads, "
        f"ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')}"
    )
    return publish(title, rows, arguments)


if __name__ == "__main__":
    sys.exit(main())
