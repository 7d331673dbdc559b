"""Times quantized models on a GPU against Tiercel's own fp16, and checks their errors.

    python -m benchmarks.gpu_quantized [--cases resnet50:int8 bert:fp8] [--batches 1 32]

test/zoo/qdq.py makes the files. An error is the relative L2 distance from ONNX Runtime's fp32
result for the model before quantizing. The reference is ONNX Runtime's run of the quantized file,
just as written. A time is the median of single calls between two CUDA events, and then the median
over rounds in which the two precisions take turns.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gpu import ON_THE_GPU, convert, run_tiercel
from benchmarks.gpu_workloads import Workload
from benchmarks.pytorch_rivals import WARM_UP_CALLS
from test.zoo import engines
from test.zoo.catalog import MODELS, WEIGHTS, Variant
from test.zoo.export import DEFAULT_FOLDER, export
from test.zoo.inputs import Arrays
from test.zoo.qdq import FORMATS, Format, export_quantized

# How many times the reference's error Tiercel's may be.
ERROR_RATIO = 1.5
THREADS = min(os.cpu_count() or 1, 8)


@dataclass
class Case:
    workload: Workload
    form: Format
    paths: tuple[Path, Path]  # The .tier files: fp16, then quantized.
    # For each output, Tiercel's and the reference's.
    errors: dict[str, tuple[float, float]]


def run_reference(workload: Workload, path: Path, optimize: bool) -> Arrays:
    engine = engines.open_onnx_runtime(path, THREADS, spin=False, optimize=optimize)
    return engine(workload.inputs())


def prepare(name: str, arguments: argparse.Namespace, scratch: Path) -> list[Case]:
    model = name.split(":")[0]
    form = next(form for form in FORMATS if name.endswith(form))
    variant = Variant(model, arguments.weights)
    workloads = [Workload(variant, batch) for batch in arguments.batches]
    (folder := scratch / f"{model}_{form}").mkdir()
    with ProcessPoolExecutor(4, mp_context=multiprocessing.get_context("spawn")) as pool:
        source = pool.submit(export, variant, arguments.folder).result()
        exact = [pool.submit(run_reference, w, source, True) for w in workloads]
        half = pool.submit(convert, source, folder)
        quantized = export_quantized(variant, form, arguments.folder, THREADS)
        references = [pool.submit(run_reference, w, quantized, False) for w in workloads]
        path = pool.submit(convert, quantized, folder).result()
        ours = [pool.submit(run_tiercel, w, path) for w in workloads]
        cases = []
        for workload, wanted, *results in zip(workloads, exact, ours, references, strict=True):
            own, other = (engines.relative_errors(r.result(), wanted.result()) for r in results)
            errors = {output: (own[output], other[output]) for output in own}
            cases.append(Case(workload, form, (half.result(), path), errors))
        return cases


def time_ms(case: Case, arguments: argparse.Namespace) -> list[float]:
    options = [*ON_THE_GPU, "--warmup", str(WARM_UP_CALLS), "--runs", str(arguments.calls)]
    rounds = [
        [engines.bench(p, case.workload.inputs(), options)["device_median_ms"] for p in case.paths]
        for _ in range(arguments.rounds)
    ]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = [f"{model}:{form}" for model in MODELS for form in FORMATS]
    parser.add_argument("--cases", nargs="+", choices=names, default=["resnet50:int8", "bert:fp8"])
    parser.add_argument("--batches", nargs="+", type=int, default=[32])
    parser.add_argument("--weights", choices=WEIGHTS, default="seeded")
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the exports")
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()

    accurate = True
    with tempfile.TemporaryDirectory() as scratch:
        # No earlier tuning counts.
        os.environ["TIERCEL_CUDA_CACHE"] = scratch
        with ThreadPoolExecutor() as pool:
            lists = list(pool.map(lambda n: prepare(n, arguments, Path(scratch)), arguments.cases))
        print("| Model | Format | Batch | fp16, ms | Quantized, ms | Speed-up ", end="")
        print("| Error | Reference's | Error ratio |\n" + "|---" * 9 + "|")
        for case in (case for cases in lists for case in cases):
            half, quantized = time_ms(case, arguments)
            own, other = max(case.errors.values(), key=lambda pair: pair[0] / pair[1])
            accurate &= own <= ERROR_RATIO * other
            print(
                f"| {case.workload.label} | {case.form} | {case.workload.batch} | {half:.3f}"
                f" | {quantized:.3f} | {half / quantized:.2f}"
                f" | {own:.4f} | {other:.4f} | {own / other:.2f} |"
            )
    if not accurate:
        print(f"FAILED: an error is over {ERROR_RATIO} times the reference's")
    return int(not accurate)


if __name__ == "__main__":
    sys.exit(main())
