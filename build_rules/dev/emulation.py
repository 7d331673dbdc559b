"""Runs the kernel tests on other processors, under QEMU."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

import bazel
import environments
from results import Results
from shell import status

# The processor without AVX, under the name that the tests know it by.
_X86_64 = "x86-64"

_KERNEL_TESTS = "//dnn/cpu:cpu_test"
# Emulating wide vectors inside an emulator takes long and shows nothing new.
_FILTER = "*MatchTheReference*-*emulated*"


def commands() -> dict[str, list[str] | None]:
    """Returns what to put before a program to run it on each processor, if that is possible."""
    arm64 = [*environments.arm64_emulator(), "-cpu"]
    x86_64 = shutil.which("qemu-x86_64")  # conda-forge has none.
    return {
        **{name: [*arm64, name] for name in ("cortex-a53", "cortex-a76", "max")},
        _X86_64: [x86_64, "-cpu", "qemu64"] if x86_64 else None,
    }


def _build(*flags: str) -> Path:
    bazel.build(*flags, _KERNEL_TESTS)
    return bazel.built_file(_KERNEL_TESTS).resolve()


def run_kernel_tests(results: Results) -> None:
    jobs = {}
    arm64 = _build(bazel.ARM64) if environments.find_googletest() else None
    for processor, emulator in commands().items():
        if emulator is None:
            results.skipped.append(f"emulating {processor} needs qemu-x86_64 on the path")
        elif program := _build() if processor == _X86_64 else arm64:
            jobs[processor] = [*emulator, str(program), "--gtest_brief=1"]
        else:
            results.skipped.append("the arm64 kernel tests need GoogleTest's sources")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cpu_count()) as pool:

        def run_on(processor: str) -> int:
            report = f"--gtest_output=xml:{folder}/{processor}.xml"
            return status(*jobs[processor], f"--gtest_filter={_FILTER}", report)

        for processor, code in zip(jobs, pool.map(run_on, jobs), strict=True):
            if code:
                results.failed.append(f"the kernel tests on {processor}")
        for report in Path(folder).iterdir():
            results.add_junit(report)
