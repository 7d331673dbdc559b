"""Runs the Vulkan backend's tests on Mesa's lavapipe, a driver that computes on the CPU."""

import functools
import os
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bazel
import environments
from results import Results
from shell import DIST, status

KERNEL_TESTS = "//dnn/vulkan:vulkan_test"
_RANDOM_GRAPHS = "//test/graphs:graphs_test"
# The sizes of subgroup, and how many times fewer cases each gets: lavapipe compiles several times
# more slowly for 8. With 32, it sums wrongly.
_SUBGROUPS = {8: 5, 4: 1, 16: 1}


@functools.cache
def _cache() -> tempfile.TemporaryDirectory[str]:
    """Spares each model the check of first use."""
    return tempfile.TemporaryDirectory()


def variables() -> dict[str, str]:
    """Returns the variables that make lavapipe the GPU, and any validation message fatal."""
    prefix = environments.ensure("lavapipe")
    return {
        "LD_LIBRARY_PATH": f"{prefix}/lib:{DIST}/lib",
        "VK_DRIVER_FILES": f"{prefix}/share/vulkan/icd.d/lvp_icd.x86_64.json",
        "VK_LAYER_PATH": f"{prefix}/share/vulkan/explicit_layer.d",
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_VALIDATE_SYNC": "1",
        "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "1",
        "VK_LAYER_CHECK_SHADERS_CACHING": "0",
        "VK_LAYER_REPORT_FLAGS": "error,warn,perf",
        "VK_LAYER_DEBUG_ACTION": "VK_DBG_LAYER_ACTION_LOG_MSG,VK_DBG_LAYER_ACTION_BREAK",
        "MESA_SHADER_CACHE_DISABLE": "true",
        # Compiling takes nearly all the time, and these two make it quickest.
        "GALLIVM_PERF": "nopt",
        "LP_NATIVE_VECTOR_WIDTH": "128",
        "TIERCEL_VULKAN_CACHE": _cache().name,
    }


def _run_each(results: Results, label: str, settings: Sequence[Mapping[str, str]]) -> None:
    """Runs a GoogleTest program under each of the settings, on all cores."""
    bazel.build(label)
    program, shared = bazel.built_file(label), variables() | {"GTEST_BRIEF": "1"}
    with tempfile.TemporaryDirectory() as folder:
        reports = [Path(folder) / f"{number}.xml" for number in range(len(settings))]

        def run(report: Path, own: Mapping[str, str]) -> int:
            scratch = {"TEST_TMPDIR": tempfile.mkdtemp(dir=folder)}
            return status(program, f"--gtest_output=xml:{report}", env={**shared, **scratch, **own})

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            codes = list(pool.map(run, reports, settings))
        for report, own, code in zip(reports, settings, codes, strict=True):
            if report.exists():
                results.add_junit(report)
            if code:
                results.failed.append(f"{label} with {own} (exit status {code})")


def run_kernel_tests(results: Results, every: int) -> None:
    """Takes one of the checker's cases in `every`, and others at each size of subgroup."""
    settings = [
        {
            "LP_NATIVE_VECTOR_WIDTH": str(32 * size),
            # With 16 lanes, lavapipe's own compiler crashes on these two.
            "TIERCEL_VULKAN_INT64": str(int(size < 16)),
            "TIERCEL_VULKAN_COOPERATIVE_MATRICES": str(int(size < 16)),
            "TIERCEL_CHECK_EVERY": str(every * sparseness),
            "TIERCEL_CHECK_FIRST": str(number * every // len(_SUBGROUPS)),
        }
        for number, (size, sparseness) in enumerate(_SUBGROUPS.items())
    ]
    _run_each(results, KERNEL_TESTS, settings)


def run_random_graphs(results: Results, count: int) -> None:
    settings = [
        {
            "GTEST_FILTER": "RandomGraphs.Agree",
            "TIERCEL_GRAPHS_DEVICE": "vulkan",
            "TIERCEL_GRAPHS_SEED": str(first),
            "TIERCEL_GRAPHS": str(count // 2),
        }
        for first in (0, count // 2)
    ]
    _run_each(results, _RANDOM_GRAPHS, settings)
