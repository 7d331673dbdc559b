"""Times Tiercel and PyTorch on a GPU, in fp16, with inputs and outputs on the device.

    python -m benchmarks.gpu [--json FILE] [--chart FILE]
    python -m benchmarks.gpu --general                         # other sizes and models
    python -m benchmarks.gpu --broad [NAME...]                 # many kinds of network
    python -m benchmarks.gpu --rivals none --profiles FOLDER   # Tiercel, step by step

Each time is the median of single calls between two CUDA events. An engine is timed only after
its outputs agree with ONNX Runtime's. Tiercel's first answer is its load and first run in a new
process, which unless tuned has no cache of compiled kernels.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.gpu_workloads import Workload, broad_workloads, general_workloads
from benchmarks.pytorch_rivals import WARM_UP_CALLS, Rival, forms_of
from benchmarks.report import TIERCEL, Row, make_parser, publish
from test.zoo import engines
from test.zoo.broad import KINDS
from test.zoo.catalog import Variant
from test.zoo.export import export_all
from test.zoo.inputs import Arrays

# Tells a wrong answer from fp16's rounding. test/models holds Tiercel to the exact bound.
LARGEST_ERROR = 0.05
ON_THE_GPU = ["--device", "cuda", "--precision", "fp16"]


@dataclass
class Case:
    workload: Workload
    path: Path
    expected: Future[Arrays]
    ours: Future[Arrays]
    rivals: dict[str, Rival]


def run_onnx_runtime(workload: Workload, path: Path) -> Arrays:
    return engines.open_onnx_runtime(path, threads=2, spin=False)(workload.inputs())


def run_tiercel(workload: Workload, path: Path) -> Arrays:
    """Returns the outputs of a warm run, since those are what is timed."""
    engine = engines.open_tiercel(path, 1, "cuda", "fp16")
    inputs = workload.inputs()
    return [engine(inputs) for _ in range(3)][-1]


def check(case: Case) -> Row:
    row = Row(case.workload.label, case.workload.batch)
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
        options = [*ON_THE_GPU, "--warmup", str(WARM_UP_CALLS), "--runs", str(arguments.calls)]
        options += ["--profile"] if arguments.profiles else []
        with tempfile.TemporaryDirectory() as empty:
            variables = {} if arguments.tune else {"TIERCEL_CUDA_CACHE": empty}
            report = engines.bench(case.path, case.workload.inputs(), options, variables)
        row.median_ms[TIERCEL] = report["device_median_ms"]
        row.first_answer_s = (report["load_ms"] + report["first_run_ms"]) / 1000
        if arguments.profiles:
            arguments.profiles.mkdir(parents=True, exist_ok=True)
            path = arguments.profiles / f"{row.model}_batch{row.batch}.json"
            path.write_text(json.dumps(report, indent=1))
    for name, rival in case.rivals.items():
        if name not in row.failure:
            row.median_ms[name] = rival.median_ms(arguments.calls)


def convert(source: Path, folder: Path) -> Path:
    import tiercel

    target = folder / f"{source.stem}.tier"
    tiercel.convert(source, target, precision="fp16")
    return target


def await_rivals(rivals: list[dict[str, Rival]], deadline: float) -> None:
    for of_one_case in rivals:
        for rival in of_one_case.values():
            rival.wait(max(0, deadline - time.monotonic()))


def measure(workloads: list[Workload], arguments: argparse.Namespace, scratch: Path) -> list[Row]:
    deadline = time.monotonic() + arguments.patience
    # The rivals compile while the models are exported.
    rivals = [
        {name: Rival(name, workload) for name in forms_of(workload.variant, arguments.rivals)}
        for workload in workloads
    ]
    variants = list(dict.fromkeys(workload.variant for workload in workloads))
    exports = export_all(variants, arguments.folder, arguments.jobs)
    sources = dict(zip(variants, exports, strict=True))
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.jobs, context, max_tasks_per_child=1) as pool:
        expected = [pool.submit(run_onnx_runtime, w, sources[w.variant]) for w in workloads]
        converted = pool.map(convert, exports, [scratch] * len(exports))
        paths = dict(zip(variants, converted, strict=True))
        if arguments.tune:
            await_rivals(rivals, deadline)
            for w in workloads:
                engines.bench(paths[w.variant], w.inputs(), [*ON_THE_GPU, "--tune", "--runs", "1"])
        cases = [
            Case(w, paths[w.variant], wanted, pool.submit(run_tiercel, w, paths[w.variant]), others)
            for w, wanted, others in zip(workloads, expected, rivals, strict=True)
        ]
        await_rivals(rivals, deadline)
        rows = [check(case) for case in cases]
    # Every process is idle by now.
    for case, row in zip(cases, rows, strict=True):
        time_case(case, row, arguments)
        print(row, file=sys.stderr)
    return rows


def main() -> int:
    parser = make_parser(__doc__, batches=[1, 32])
    parser.add_argument("--general", action="store_true", help="instead of --models and --batches")
    parser.add_argument("--broad", nargs="*", choices=KINDS, help="likewise; all if none is named")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="exports to run at once")
    parser.add_argument("--rivals", choices=["all", "fastest", "none"], default="all")
    parser.add_argument(
        "--patience", type=float, default=3600, help="seconds for rivals to compile"
    )
    parser.add_argument("--tune", action="store_true", help="tune Tiercel for each case first")
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--profiles", type=Path, help="write Tiercel's steps into this folder")
    arguments = parser.parse_args()
    # The many processes already fill the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

    usual = [
        Workload(Variant(name, arguments.weights, arguments.exporter), batch)
        for name in arguments.models
        for batch in arguments.batches
    ]
    with tempfile.TemporaryDirectory() as scratch:
        # No earlier tuning counts.
        os.environ["TIERCEL_CUDA_CACHE"] = scratch
        workloads = general_workloads() if arguments.general else usual
        if arguments.broad is not None:
            workloads = broad_workloads(arguments.broad)
        rows = measure(workloads, arguments, Path(scratch))

    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    gpu = subprocess.check_output(query, text=True).splitlines()[0]
    tuned = "tuned" if arguments.tune else "untuned"
    return publish(f"{gpu}, fp16, {tuned}, PyTorch {version('torch')}", rows, arguments)


if __name__ == "__main__":
    sys.exit(main())
