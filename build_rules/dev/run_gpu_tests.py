#!/usr/bin/env python3
"""Runs the staged GPU tests. The model tests need pytest, PyTorch and ONNX Runtime."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from results import Results

_FOLDER = Path(__file__).resolve().parent
_PYTEST_PARTS = {
    "python": ["python/tests", "test/mge", "-m", "gpu"],
    "models": ["test/models", "--device", "cuda", "--weights", "seeded"],
}
_PARTS = ["cpp", *_PYTEST_PARTS]


def _run(results: Results, name: str, command: list[str], report_flag: str) -> None:
    print(f"== {name}", flush=True)
    env = {
        **os.environ,
        "PYTHONPATH": str(_FOLDER / "site"),
        "TIERCEL_CLI": str(_FOLDER / "site/tiercel/bin/tiercel"),
        "ORT_DISABLE_TELEMETRY": "1",
    }
    failures_before = len(results.failed)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        code = subprocess.run([*command, f"{report_flag}{report}"], cwd=_FOLDER, env=env).returncode
        if report.exists():
            results.add_junit(report)
    if code and len(results.failed) == failures_before:
        results.failed.append(f"{name} (exit status {code})")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS, help="run these parts")
    parts = parser.parse_args().only
    results = Results()
    if "cpp" in parts:
        for test in sorted(_FOLDER.glob("tests/*_test")):
            _run(results, test.name, [str(test), "--gtest_brief=1"], "--gtest_output=xml:")
    for name, arguments in _PYTEST_PARTS.items():
        if name in parts and (_FOLDER / "site").exists():
            _run(results, name, [sys.executable, "-m", "pytest", "-q", *arguments], "--junitxml=")
    print(results.report())
    # Without a working GPU the tests skip, and that must not look like success.
    return 1 if results.failed or not results.passed else 0


if __name__ == "__main__":
    sys.exit(main())
