"""`./dev test`: the parts of the test suite."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import bazel
import environments
import staging
import wheels
from results import Results
from shell import Argument, DevError, run, say


def _bazel_tests(results: Results, *flags: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        events = Path(folder) / "events.json"
        flags += ("--keep_going", "--show_result=0", f"--build_event_json_file={events}")
        try:
            run(*bazel.command("test", *flags, "//..."))
        finally:
            if events.exists():
                results.add_bazel_events(events)


def _pytest(results: Results, python: Path, *arguments: Argument, env: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        try:
            run(python, "-m", "pytest", "-q", f"--junitxml={report}", *arguments, env=env)
        finally:
            if report.exists():
                results.add_junit(report)


def _cpp(results: Results) -> None:
    # Building everything also compiles the CUDA sources and benchmarks that no test uses.
    _bazel_tests(results, "--nobuild_tests_only")


def _python(results: Results) -> None:
    staging.stage()
    folders = [
        "build_rules",
        "python",
        "test",
        "tools",
        "--ignore=test/models",
        "--ignore=test/packages",
    ]
    _pytest(results, environments.python(), *folders, env=staging.python_variables())


def _sanitizers(results: Results) -> None:
    _bazel_tests(results, "--config=sanitize")


def _cuda_archs(results: Results) -> None:
    if environments.find_cuda() is None:
        results.skipped.append("needs the CUDA toolkit")
        return
    bazel.build("--config=all_cuda_archs", "//dnn/cuda/...")
    results.passed += 1


def _packages(results: Results) -> None:
    staging.stage()
    env = {
        "TIERCEL_WHEEL": str(wheels.write()),
        "CC": str(environments.native_tool("gcc")),
        "CXX": str(environments.native_tool("g++")),
        "NM": str(environments.native_tool("nm")),
        "PATCHELF": str(environments.native_tool("patchelf")),
    }
    _pytest(results, environments.python(), "test/packages", env=env)


def _models(results: Results) -> None:
    staging.stage()
    env = staging.python_variables(models=True)
    _pytest(results, environments.python(models=True), "test/models", env=env)


PARTS: dict[str, Callable[[Results], None]] = {
    "cpp": _cpp,
    "python": _python,
    "sanitizers": _sanitizers,
    "cuda-archs": _cuda_archs,
    "packages": _packages,
    "models": _models,
}
QUICK_PARTS = ["cpp", "python"]


def run_parts(names: list[str]) -> bool:
    """Runs every named part, even after one fails, and prints the totals. True if all passed."""
    results = Results()
    for name in names:
        say(f"testing: {name}")
        failures_before = len(results.failed)
        try:
            PARTS[name](results)
        except DevError as error:
            if len(results.failed) == failures_before:
                results.failed.append(f"{name}: {error}")
    print(results.report())
    return not results.failed
