"""Times Tiercel, ONNX Runtime and OpenVINO on the CPU, taking turns.

    python -m benchmarks.cpu [--int8 | --bf16 | --first-answer] [--avx2]
    python -m benchmarks.cpu --timm NAME... | --broad [NAME...]

An engine is timed only after its outputs agree with ONNX Runtime's. Tiercel's error against fp32
may be at most 1.5 times ONNX Runtime's on the same file in int8, and OpenVINO's in bf16.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.report import TIERCEL, Row, make_parser, publish
from test.zoo import engines
from test.zoo.broad import KINDS, BroadOnCpu
from test.zoo.catalog import Variant
from test.zoo.derived import export_from_timm, quantize
from test.zoo.export import export_all
from test.zoo.inputs import Arrays, make_inputs

ONNX_RUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO"
PACKAGES = {TIERCEL: "tiercel", ONNX_RUNTIME: "onnxruntime", OPENVINO: "openvino"}
LOWERED_ERROR_RATIO = 1.5
# Lets the last engine's threads stop spinning before the next one starts.
PAUSE_SECONDS = 0.15
LEAST_CALLS_PER_TURN = 2
FRESH_PROCESSES = 3


def open_engine(
    name: str, path: Path, threads: int, inputs: Arrays, bf16: bool = False
) -> engines.Engine:
    """ONNX Runtime has no bf16 on x86-64, and stays in fp32."""
    if name == OPENVINO:
        return engines.open_openvino(path, threads, inputs, "bf16" if bf16 else "f32")
    if name == TIERCEL:
        return engines.open_tiercel(path, threads, precision="bf16" if bf16 else None)
    return engines.open_onnx_runtime(path, threads)


def time_turn(engine: engines.Engine, inputs: Arrays, seconds: float) -> list[float]:
    time.sleep(PAUSE_SECONDS)
    engine(inputs)  # Wakes the threads and refills the caches.
    milliseconds: list[float] = []
    while len(milliseconds) < LEAST_CALLS_PER_TURN or sum(milliseconds) < 1000 * seconds:
        start = time.perf_counter()
        engine(inputs)
        milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds


def time_warm_runs(
    row: Row, source: Path, path: Path, inputs: Arrays, arguments: argparse.Namespace
) -> None:
    """Times the file `path`, whose fp32 original is `source`."""
    contenders = {
        name: open_engine(name, path, arguments.threads, inputs, arguments.bf16)
        for name in PACKAGES
    }
    oracle = contenders[ONNX_RUNTIME]
    if path != source:
        oracle = engines.open_onnx_runtime(source, arguments.threads, spin=False)
    expected = oracle(inputs)
    for name, engine in contenders.items():
        row.error[name] = max(engines.relative_errors(engine(inputs), expected).values())
    limits = dict.fromkeys(contenders, engines.FP32_TOLERANCE)
    if path != source:
        limits = {TIERCEL: LOWERED_ERROR_RATIO * row.error[ONNX_RUNTIME]}
    elif arguments.bf16:
        limits = {TIERCEL: LOWERED_ERROR_RATIO * row.error[OPENVINO]}
    for name, limit in limits.items():
        if row.error[name] > limit:
            row.failure[name] = f"relative error {row.error[name]:.1e}"

    times: dict[str, list[float]] = {name: [] for name in contenders if name not in row.failure}
    if arguments.avx2 or arguments.bf16:
        times.pop(ONNX_RUNTIME, None)  # It has no such setting.
    for _ in range(arguments.rounds):
        for name, samples in times.items():
            samples.extend(time_turn(contenders[name], inputs, arguments.turn_seconds))
    row.median_ms = {name: statistics.median(samples) for name, samples in times.items()}


def load_and_run(name: str, path: Path, threads: int, inputs: Arrays) -> tuple[float, float]:
    """Gives the milliseconds, imports aside, and the process's peak resident megabytes."""
    import_module(PACKAGES[name])
    start = time.perf_counter()
    engine = open_engine(name, path, threads, inputs)
    engine(inputs)
    milliseconds = 1000 * (time.perf_counter() - start)
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return milliseconds, int(kibibytes) * 1024 / 1e6


def time_first_answers(row: Row, path: Path, inputs: Arrays, threads: int) -> None:
    """Tiercel starts from its own file. Each start has a new process, and a warm page cache."""
    import tiercel

    starts: dict[str, list[tuple[float, float]]] = {name: [] for name in PACKAGES}
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        files = dict.fromkeys(PACKAGES, path) | {TIERCEL: Path(scratch) / "model.tier"}
        tiercel.convert(path, files[TIERCEL])
        for name in [*PACKAGES] * FRESH_PROCESSES:
            with ProcessPoolExecutor(1, mp_context=context) as process:
                start = process.submit(load_and_run, name, files[name], threads, inputs)
                starts[name].append(start.result())
    row.median_ms = {name: statistics.median(ms for ms, _ in runs) for name, runs in starts.items()}
    peaks = (f"{name} {max(peak for _, peak in runs):.0f}" for name, runs in starts.items())
    print(f"{row.model}, peak resident MB: {', '.join(peaks)}")


def processor_name() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else "CPU"


def parse_arguments() -> argparse.Namespace:
    parser = make_parser(__doc__, batches=[1])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=8, help="turns that each engine takes")
    parser.add_argument("--turn-seconds", type=float, default=0.4)
    parser.add_argument("--timm", nargs="+", metavar="NAME", help="these instead of the models")
    parser.add_argument("--broad", nargs="*", choices=KINDS, help="likewise; all if none is named")
    parser.add_argument("--int8", action="store_true", help="on QDQ files from ONNX Runtime")
    parser.add_argument("--bf16", action="store_true", help="against OpenVINO, both in bf16")
    parser.add_argument("--first-answer", action="store_true", help="time loading and one run")
    parser.add_argument("--avx2", action="store_true", help="against OpenVINO, both held to AVX2")
    return parser.parse_args()


def main() -> int:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    arguments = parse_arguments()
    if arguments.avx2:
        os.environ |= {"TIERCEL_CPU_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    if arguments.timm:
        names = arguments.timm
        # They all take ResNet's input.
        variants = [Variant("resnet50")] * len(names)
        sources = [export_from_timm(name, arguments.folder) for name in names]
    elif arguments.broad is not None:
        names = arguments.broad or list(KINDS)
        variants = [BroadOnCpu(name, "seeded") for name in names]
        sources = export_all(variants, arguments.folder, jobs=1)
    else:
        names = arguments.models
        variants = [Variant(name, arguments.weights, arguments.exporter) for name in names]
        sources = export_all(variants, arguments.folder, jobs=1)

    rows = []
    for name, variant, source in zip(names, variants, sources, strict=True):
        path = quantize(variant, source) if arguments.int8 else source
        for batch in arguments.batches:
            rows.append(Row(name, batch))
            inputs = make_inputs(variant, batch)
            if arguments.first_answer:
                time_first_answers(rows[-1], path, inputs, arguments.threads)
            else:
                time_warm_runs(rows[-1], source, path, inputs, arguments)
    precision = "int8" if arguments.int8 else "bf16" if arguments.bf16 else "fp32"
    title = (
        f"{processor_name()}, {precision}, {arguments.threads} threads, "
        f"{'load and first run, ' if arguments.first_answer else ''}"
        f"{'AVX2, ' if arguments.avx2 else ''}"
        f"ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')}"
    )
    exit_code = publish(title, rows, arguments)
    ratios = [ratio for row in rows if (ratio := row.ratio_to_best_rival()) is not None]
    if len(ratios) == len(rows):
        print(f"\nSpeed-up, by geometric mean: {1 / statistics.geometric_mean(ratios):.2f}")
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
