"""Times models on a GPU with no precision set, and measures their errors against float64.

    python -m benchmarks.gpu_float32 [--models resnet50 bert] [--batches 1 32]
    python -m benchmarks.gpu_float32 --broad [NAME...]          # many kinds of network

"Plain" is Tiercel with the capability capped at 8.9, which multiplies without tensor cores, in
cuBLASLt and cuDNN. A time is the median of single calls, with inputs and outputs on the device. An
error is the relative L2 distance from PyTorch's float64. For the wide errors, each float input is
multiplied by random powers of two that span 2^40.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import tiercel
from benchmarks.gpu_transfers import median_ms, to_device
from benchmarks.gpu_workloads import Workload, broad_workloads
from test.zoo.broad import KINDS
from test.zoo.catalog import MODELS, Variant
from test.zoo.engines import relative_errors
from test.zoo.export import DEFAULT_FOLDER, export
from test.zoo.inputs import Arrays
from test.zoo.networks import build_network

# How many times the plain error the default's may be.
ERROR_RATIO = 2
PLAIN = {"TIERCEL_CUDA_MAX_CAPABILITY": "89"}


@dataclass
class Case:
    workload: Workload
    path: Path
    exact: list[Arrays]  # For each of input_sets.


def input_sets(workload: Workload) -> list[Arrays]:
    """The usual inputs, and the wide ones if any is a float."""
    usual = workload.inputs()
    random = np.random.default_rng(0)
    wide = {
        name: np.ldexp(x, random.integers(-20, 21, x.shape))
        for name, x in usual.items()
        if x.dtype.kind == "f"
    }
    return [usual, usual | wide] if wide else [usual]


def prepare(workloads: list[Workload], exports: Path, scratch: Path) -> list[Case]:
    """The workloads share one variant."""
    variant = workloads[0].variant
    path = scratch / f"{variant.name}.tier"
    tiercel.convert(export(variant, exports), path)
    network = build_network(variant).to("cuda", torch.float64)

    def run(inputs: Arrays) -> Arrays:
        tensors = to_device(inputs).values()
        outputs = network(*(x.double() if x.is_floating_point() else x for x in tensors))
        return dict(zip(variant.output_names, (y.cpu().numpy() for y in outputs), strict=True))

    return [Case(w, path, [run(inputs) for inputs in input_sets(w)]) for w in workloads]


def measure(case: Case, variables: dict[str, str]) -> tuple[float, list[float]]:
    """The time in ms, and the error on each set of inputs."""
    with mock.patch.dict(os.environ, variables):
        model = tiercel.load(case.path, device="cuda")
    sets = input_sets(case.workload)
    errors = [
        max(relative_errors(model.run(inputs), exact).values())
        for inputs, exact in zip(sets, case.exact, strict=True)
    ]
    session, inputs, out = model.session(), to_device(sets[0]), to_device(model.run(sets[0]))

    def call() -> None:
        session.enqueue(inputs, out=out)
        session.wait()

    return median_ms(call), errors


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--broad", nargs="*", choices=KINDS, help="instead; all if none is named")
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the exports")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="exports to run at once")
    arguments = parser.parse_args()
    groups = [
        [Workload(Variant(name, "seeded"), batch) for batch in arguments.batches]
        for name in arguments.models
    ]
    if arguments.broad is not None:
        groups = [[workload] for workload in broad_workloads(arguments.broad)]

    accurate = True
    with tempfile.TemporaryDirectory() as scratch:
        # No earlier tuning counts.
        os.environ["TIERCEL_CUDA_CACHE"] = scratch
        with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
            prepared = [pool.submit(prepare, g, arguments.folder, Path(scratch)) for g in groups]
        print(torch.cuda.get_device_name())
        print("| Model | Batch | Default, ms | Plain, ms | Speed-up | Error | Plain ", end="")
        print("| Wide error | Plain |\n" + "|---" * 9 + "|")
        for case in (case for cases in prepared for case in cases.result()):
            (ms, errors), (plain_ms, plain_errors) = measure(case, {}), measure(case, PLAIN)
            pairs = list(zip(errors, plain_errors, strict=True))
            accurate &= all(own <= ERROR_RATIO * plain for own, plain in pairs)
            print(
                f"| {case.workload.label} | {case.workload.batch} | {ms:.3f} | {plain_ms:.3f}"
                f" | {plain_ms / ms:.2f} |"
                + "".join(f" {own:.1e} | {plain:.1e} |" for own, plain in pairs),
                flush=True,
            )
    if not accurate:
        print(f"FAILED: an error is over {ERROR_RATIO} times the plain one")
    return int(not accurate)


if __name__ == "__main__":
    sys.exit(main())
