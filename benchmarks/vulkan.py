"""Times Tiercel, ncnn and ONNX Runtime's WebGPU provider through Vulkan, taking turns.

    python -m benchmarks.vulkan [--models resnet50 bert]
    python -m benchmarks.vulkan --gemm [SIZE]     # a square product's kernels, in TFLOP/s

The models run in fp16, from host arrays to host arrays. In the rows marked "plain", Tiercel's
cooperative matrices are switched off; the rivals keep theirs. An engine is timed only if its
outputs are near those of ONNX Runtime's CPU. A first answer has no cache, and starts Vulkan.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tiercel
from benchmarks import vulkan_rivals
from benchmarks.cpu import time_turn
from benchmarks.report import TIERCEL, Row, make_parser, publish
from test.zoo import engines
from test.zoo.catalog import Variant
from test.zoo.export import export
from test.zoo.inputs import Arrays, make_inputs

PLAIN = "Tiercel, plain"
NCNN = "ncnn"
WEBGPU = "WebGPU"
REPLAYED = "WebGPU, captured"
MATRICES = "TIERCEL_VULKAN_COOPERATIVE_MATRICES"
# The rivals sum in float16, and MobileNetV2's seeded weights magnify each rounding.
LARGEST_ERROR = 0.2
GEMM_SECONDS = 1.5
PRODUCTS = 8

_engine: engines.Engine  # Of a contender's process.


@dataclass
class Case:
    variant: Variant
    stem: Path  # Of each engine's files.

    @property
    def inputs(self) -> Arrays:
        return make_inputs(self.variant, 1)


def prepare(case: Case, folder: Path) -> Arrays:
    """Writes Tiercel's file, and gives the right outputs."""
    source = export(case.variant, folder)
    tiercel.convert(source, f"{case.stem}.tier")
    return engines.open_onnx_runtime(source, threads=2, spin=False)(case.inputs)


def start(name: str, case: Case) -> float:
    """Opens this process's engine, and gives the seconds to its first answer."""
    global _engine
    inputs, before = case.inputs, time.perf_counter()
    if name == NCNN:
        _engine = vulkan_rivals.open_ncnn(case.variant, case.stem)
    elif name in (WEBGPU, REPLAYED):
        path = case.stem.with_suffix(".onnx")
        _engine = vulkan_rivals.open_webgpu(path, inputs, captured=name == REPLAYED)
    else:
        # The second variable is for the cache of NVIDIA's driver.
        os.environ |= {"TIERCEL_VULKAN_CACHE": "none", "__GL_SHADER_DISK_CACHE": "0"}
        os.environ[MATRICES] = str(int(name == TIERCEL))
        _engine = engines.open_tiercel(case.stem.with_suffix(".tier"), 1, "vulkan", "fp16")
    _engine(inputs)
    return time.perf_counter() - before


def error_of(case: Case, expected: Arrays) -> float:
    """After a run on other inputs, so that an engine that replays stale ones is found out."""
    _engine(make_inputs(case.variant, 1, seed=1))
    return max(engines.relative_errors(_engine(case.inputs), expected).values())


def take_turn(case: Case, seconds: float) -> list[float]:
    return time_turn(_engine, case.inputs, seconds)


def processes(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def compare(case: Case, expected: Arrays, arguments: argparse.Namespace) -> list[Row]:
    """Each engine has a process of its own, so that a crash loses only its time."""
    row = Row(case.variant.model, 1)
    with ExitStack() as stack:
        pools = {
            name: stack.enter_context(processes(1))
            for name in (TIERCEL, PLAIN, NCNN, WEBGPU, REPLAYED)
        }
        row.first_answer_s = pools[TIERCEL].submit(start, TIERCEL, case).result()
        starts = {n: pool.submit(start, n, case) for n, pool in pools.items() if n != TIERCEL}
        for name, pool in pools.items():
            if name in starts and (failure := starts[name].exception()):
                row.failure[name] = str(failure)
                continue
            row.error[name] = pool.submit(error_of, case, expected).result()
            if row.error[name] > LARGEST_ERROR:
                row.failure[name] = f"relative error {row.error[name]:.1e}"
        times: dict[str, list[float]] = {name: [] for name in pools if name not in row.failure}
        for _ in range(arguments.rounds):
            for name, samples in times.items():
                samples += pools[name].submit(take_turn, case, arguments.turn_seconds).result()
    print(f"{row.model}, errors:", ", ".join(f"{n} {e:.1e}" for n, e in row.error.items()))
    row.median_ms = {name: statistics.median(samples) for name, samples in times.items()}
    if PLAIN not in row.median_ms:
        return [row]
    plain_ms = row.median_ms.pop(PLAIN)
    return [row, Row(f"{row.model}, plain", 1, row.median_ms | {TIERCEL: plain_ms})]


def time_gemm(size: int, precision: Any, constant: bool) -> float:
    """The median TFLOP/s of a square product's steps, by the GPU's own timestamps.

    A GPU lowers its clock while it waits for the host, so little is copied, and products are many.
    """
    from onnx import numpy_helper, parser

    x, w = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    w /= size**0.5
    rows = np.arange(0, size, 61)
    lines = ["x0 = Mul(x, s)", "v = Identity(w)" if constant else "v = Mul(w, s)"]
    expected = x[rows]
    for i in range(PRODUCTS):
        lines.append(f"p{i} = MatMul(x{i}, v) x{i + 1} = Abs(p{i})")
        expected = np.abs(expected @ w)
    model = parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21]> g (float[{size}] s) => (float[] y) {{
            {" ".join(lines)} y = Gather(x{PRODUCTS}, rows) }}"""
    )
    for name, array in {"x": x, "w": w, "rows": rows}.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    session = tiercel.load(
        model.SerializeToString(), device="vulkan", precision=precision
    ).session()
    inputs = {"s": np.ones(size, np.float32)}
    if engines.relative_error(session.run(inputs)["y"], expected) > 0.01:
        raise RuntimeError("the product is wrong")
    session.profiling = True
    times: list[float] = []
    end = time.perf_counter() + GEMM_SECONDS
    while time.perf_counter() < end:
        session.run(inputs)
        times += [step.milliseconds for step in session.steps if step.op == "MatMul"]
    return 2e-9 * size**3 / statistics.median(times)


def report_gemm(size: int) -> None:
    print("| Right factor | fp16 | fp16, plain | fp32 |\n" + "|---" * 4 + "|")
    for constant in (True, False):
        rates = []
        for precision, matrices in [("fp16", "1"), ("fp16", "0"), ("fp32", "0")]:
            os.environ[MATRICES] = matrices
            rates.append(f"{time_gemm(size, precision, constant):.1f}")
        print(f"| {'Weights' if constant else 'Computed'} | {' | '.join(rates)} |")


def main() -> int:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    parser = make_parser(__doc__, batches=[1])
    parser.add_argument("--rounds", type=int, default=2, help="turns that each engine takes")
    parser.add_argument("--turn-seconds", type=float, default=0.5)
    parser.add_argument("--gemm", type=int, nargs="?", const=4096, metavar="SIZE")
    arguments = parser.parse_args()
    if arguments.batches != [1]:
        parser.error("ncnn runs only a batch of 1")
    if arguments.gemm:
        report_gemm(arguments.gemm)
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        cases = [
            Case(Variant(name, arguments.weights, arguments.exporter), Path(scratch) / name)
            for name in arguments.models
        ]
        with processes(len(os.sched_getaffinity(0))) as pool:
            outputs = [pool.submit(prepare, case, arguments.folder) for case in cases]
            convert = vulkan_rivals.convert
            for job in [pool.submit(convert, c.variant, c.inputs, c.stem) for c in cases]:
                if failure := job.exception():
                    print(f"A rival's conversion failed: {failure}")
        rows = [
            row
            for case, expected in zip(cases, outputs, strict=True)
            for row in compare(case, expected.result(), arguments)
        ]
    return publish("Vulkan, fp16, host arrays", rows, arguments)


if __name__ == "__main__":
    sys.exit(main())
