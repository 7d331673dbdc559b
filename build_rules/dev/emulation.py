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
# Real processors refuse NEON's instructions in SME's streaming mode, and so does this one.
_SME2 = "max,sme_fa64=off,sme-default-vector-length="
_ARM64 = {name: name for name in ("cortex-a53", "cortex-a76", "neoverse-n2")}
_ARM64 |= {f"sme2-{bits}": f"{_SME2}{bits // 8}" for bits in (128, 512)}
# Emulating wide vectors inside an emulator takes long and shows nothing new.
_FILTER = "*MatchTheReference*-*emulated*"
# The lesser processors have run the other kernels.
_FILTERS = {name: "*MatchTheReference*/sme2*:Sme*" for name in _ARM64 if name.startswith("sme2")}
_FILTERS["neoverse-n2"] = ":".join(
    f"*MatchTheReference*/{name}*" for name in ("fp16fml", "i8mm", "bf16")
)


def commands() -> dict[str, list[str] | None]:
    """Returns what to put before a program to run it on each processor, if that is possible."""
    arm64 = [*environments.arm64_emulator(), "-cpu"]
    x86_64 = shutil.which("qemu-x86_64")  # conda-forge has none.
    return {
        **{name: [*arm64, cpu] for name, cpu in _ARM64.items()},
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
            chosen = _FILTERS.get(processor, _FILTER)
            return status(*jobs[processor], f"--gtest_filter={chosen}", report)

        for processor, code in zip(jobs, pool.map(run_on, jobs), strict=True):
            if code:
                results.failed.append(f"the kernel tests on {processor}")
        for report in Path(folder).iterdir():
            results.add_junit(report)
