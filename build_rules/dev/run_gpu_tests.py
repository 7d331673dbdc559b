#!/usr/bin/env python3
"""Runs the staged GPU tests, on all cores. docs/building.md says what each part needs."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from results import Results, races_only_in_cublas

_FOLDER = Path(__file__).resolve().parent
_CORES = len(os.sched_getaffinity(0))
_PYTEST_PARTS = {
    "python": ["python/tests", "test/mge", "-m", "gpu"],
    "onnx": ["test/onnx/test_gpu_conformance.py", "-rP"],
    "models": ["test/models", "--device", "cuda", "--weights", "seeded"],
    "vulkan-models": [
        *(f"test/models/test_{name}.py" for name in ("agreement", "gpu_agreement", "plans")),
        *("--device", "vulkan", "--weights", "seeded"),
        *("test/vulkan/test_full_size.py", "--full-size"),
    ],
}
# How many algorithms to launch on one case. Only the Hopper tests offer more than eight: every
# schedule, which racecheck would take many minutes over.
_SANITIZERS = {"memcheck": 1000, "racecheck": 8}
_KERNEL_PARTS = ["cpp", *_SANITIZERS, "vulkan"]
_PARTS = [*_KERNEL_PARTS, "graphs", *_PYTEST_PARTS]
# These suites only compile kernels.
_WITHOUT_A_GPU = "*Described*:Compiling*:*OnTheOldestGpu.*"
_GRAPHS = 1000
_FLAGGED = 86  # A sanitizer's exit status if it reported something.


@dataclass
class Job:
    name: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    report_flag: str = "--gtest_output=xml:"


def _kernel_jobs(part: str, selected: str) -> list[Job]:
    before, variables = [], {"GTEST_TOTAL_SHARDS": str(_CORES)}
    if part in _SANITIZERS:
        # Some tests provoke the driver's errors, and some shards do not use the GPU.
        before = ["compute-sanitizer", f"--tool={part}", f"--error-exitcode={_FLAGGED}"]
        before += ["--report-api-errors=no", "--require-cuda-init=no", "--show-backtrace=no"]
        selected += f"{':' if '-' in selected else '-'}{_WITHOUT_A_GPU}"
        variables = {"TIERCEL_CHECK_LAUNCHES": str(_SANITIZERS[part]), **variables}
    return [
        Job(
            f"{part} {test.name} {shard}",
            [*before, str(test), f"--gtest_filter={selected}"],
            {"GTEST_SHARD_INDEX": str(shard), **variables},
        )
        for test in sorted(_FOLDER.glob("tests/dnn_*_test"), reverse=True)
        if ("vulkan" in test.name) == (part == "vulkan")
        for shard in range(_CORES)
    ]


def _graph_jobs() -> list[Job]:
    share = -(-_GRAPHS // _CORES)
    return [
        Job(
            f"graphs from {first}",
            [str(test), "--gtest_filter=RandomGraphs.Agree", "--gtest_brief=1"],
            {
                "TIERCEL_GRAPHS_DEVICE": "cuda",
                "TIERCEL_GRAPHS_SEED": str(first),
                "TIERCEL_GRAPHS": str(min(share, _GRAPHS - first)),
            },
        )
        for test in _FOLDER.glob("tests/*_graphs_test")
        for first in range(0, _GRAPHS, share)
    ]


def _jobs(part: str, selected: str) -> list[Job]:
    if part not in _PYTEST_PARTS:
        return _graph_jobs() if part == "graphs" else _kernel_jobs(part, selected)
    command = [sys.executable, "-m", "pytest", "-q", *_PYTEST_PARTS[part]]
    return [Job(part, command, report_flag="--junitxml=")] if (_FOLDER / "site").exists() else []


def _run(job: Job) -> Results:
    env = {
        **job.variables,
        **os.environ,
        "PYTHONPATH": str(_FOLDER / "site"),
        "TIERCEL_CLI": str(_FOLDER / "site/tiercel/bin/tiercel"),
        "ORT_DISABLE_TELEMETRY": "1",
    }
    results = Results()
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        process = subprocess.run(
            [*job.command, f"{job.report_flag}{report}"],
            cwd=_FOLDER,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        if report.exists():
            results.add_junit(report)
    if process.returncode == _FLAGGED and results.passed and races_only_in_cublas(process.stdout):
        results.skipped.append("racecheck's reports inside cuBLASLt's own kernels")
    elif process.returncode and not results.failed:
        results.failed.append(f"{job.name} (exit status {process.returncode})")
    shown = process.stdout if results.failed or job.name.split()[0] not in _KERNEL_PARTS else ""
    print(f"== {job.name}: {time.monotonic() - start:.0f} s\n{shown}", end="", flush=True)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS, help="run these parts")
    parser.add_argument("--filter", default="*", help="GoogleTest's pattern for the kernel tests")
    arguments = parser.parse_args()
    jobs = [job for part in arguments.only for job in _jobs(part, arguments.filter)]
    with ThreadPoolExecutor(_CORES) as pool:
        each = list(pool.map(_run, [job for job in jobs if job.name not in _PYTEST_PARTS]))
    # These spread over the cores by themselves.
    each += [_run(job) for job in jobs if job.name in _PYTEST_PARTS]
    results = Results(
        sum(one.passed for one in each),
        [name for one in each for name in one.failed],
        [reason for one in each for reason in one.skipped],
    )
    results.require_gpu()
    print(results.report())
    return 1 if results.failed or not results.passed else 0


if __name__ == "__main__":
    sys.exit(main())
