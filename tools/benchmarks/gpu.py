"""Times Tiercel and PyTorch on a GPU, in fp16, with inputs and outputs on the device.

    python -m tools.benchmarks.gpu [--json FILE] [--chart FILE]
    python -m tools.benchmarks.gpu --rivals --profiles FOLDER    # Tiercel alone, step by step

Each time is the median of single calls between two CUDA events. An engine is timed only after
its outputs agree with ONNX Runtime's.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tools.benchmarks.pytorch_rivals import PLAIN, RIVALS, WARM_UP_CALLS, Rival, has_plain_form
from tools.benchmarks.report import TIERCEL, Row, make_parser, publish
from tools.models import engines
from tools.models.catalog import Variant
from tools.models.export import export_all
from tools.models.inputs import Arrays, make_inputs

# Tells a wrong answer from fp16's rounding. test/models holds Tiercel to the exact bound.
LARGEST_ERROR = 0.05


@dataclass
class Case:
    variant: Variant
    batch: int
    path: Path
    expected: Future[Arrays]
    ours: Future[Arrays]
    rivals: dict[str, Rival]


def run_onnx_runtime(variant: Variant, batch: int, path: Path) -> Arrays:
    return engines.open_onnx_runtime(path, threads=4, spin=False)(make_inputs(variant, batch))


def run_tiercel(variant: Variant, batch: int, path: Path) -> Arrays:
    """Returns the outputs of a warm run, since those are what is timed."""
    engine = engines.open_tiercel(path, 1, "cuda", "fp16")
    return [engine(make_inputs(variant, batch)) for _ in range(3)][-1]


def start_rivals(variant: Variant, batch: int, names: list[str]) -> dict[str, Rival]:
    wanted = (RIVALS[name] for name in names)
    return {
        name: Rival(name, variant, batch)
        for name in wanted
        if name != PLAIN or has_plain_form(variant)
    }


def check(case: Case) -> Row:
    row = Row(case.variant.model, case.batch)
    results = {TIERCEL: case.ours.result} | {name: r.outputs for name, r in case.rivals.items()}
    for name, await_outputs in results.items():
        try:
            outputs = await_outputs()
        except Exception as error:  # One engine's failure should not cost the others' times.
            row.failure[name] = str(error)
            continue
        row.error[name] = max(engines.relative_errors(outputs, case.expected.result()).values())
        if row.error[name] > LARGEST_ERROR:
            row.failure[name] = f"relative error {row.error[name]:.1e}"
    return row


def time_case(case: Case, row: Row, arguments: argparse.Namespace) -> None:
    if TIERCEL not in row.failure:
        options = ["--device", "cuda", "--precision", "fp16", "--warmup", str(WARM_UP_CALLS)]
        options += ["--runs", str(arguments.calls), *(["--profile"] if arguments.profiles else [])]
        report = engines.bench(case.path, make_inputs(case.variant, case.batch), options)
        row.median_ms[TIERCEL] = report["device_median_ms"]
        if arguments.profiles:
            arguments.profiles.mkdir(parents=True, exist_ok=True)
            path = arguments.profiles / f"{row.model}_batch{row.batch}.json"
            path.write_text(json.dumps(report, indent=1))
    for name, rival in case.rivals.items():
        if name not in row.failure:
            row.median_ms[name] = rival.median_ms(arguments.calls)


def main() -> int:
    parser = make_parser(__doc__, batches=[1, 32])
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--profiles", type=Path, help="write Tiercel's steps into this folder")
    arguments = parser.parse_args()
    # The processes below already fill the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

    variants = [Variant(name, arguments.weights, arguments.exporter) for name in arguments.models]
    paths = export_all(variants, arguments.folder, jobs=len(variants))
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=context, max_tasks_per_child=1) as pool:
        cases = [
            Case(
                variant,
                batch,
                path,
                pool.submit(run_onnx_runtime, variant, batch, path),
                pool.submit(run_tiercel, variant, batch, path),
                start_rivals(variant, batch, arguments.rivals),
            )
            for variant, path in zip(variants, paths, strict=True)
            for batch in arguments.batches
        ]
        rows = [check(case) for case in cases]
    # Every process is idle by now.
    for case, row in zip(cases, rows, strict=True):
        time_case(case, row, arguments)

    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    gpu = subprocess.check_output(query, text=True).splitlines()[0]
    return publish(f"{gpu}, fp16, PyTorch {version('torch')}", rows, arguments)


if __name__ == "__main__":
    sys.exit(main())
