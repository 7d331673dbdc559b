"""Times single operators beside ONNX Runtime on one thread, to find the CPU backend's cliffs.

./dev python -m benchmarks.sweep [PATTERN] [--scale 10] [--show 1.5]

Each answer is checked before it is timed. A time is the least that the calling thread's CPU clock
shows over several runs, which the engines take in turn, so a busy machine disturbs it little.
"""

import argparse
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import tiercel
from benchmarks.sweep_cases import Case, all_cases

_TARGET = 1.5
_CLIFF = 4
_LEAST_RUNS = 3
# By the size of a float, as a fraction of each element plus the largest.
_TOLERANCES = {2: 4e-3, 4: 1e-4, 8: 1e-6}


@dataclass
class Timing:
    name: str
    tiercel_us: float
    rival_us: float
    kernels: list[str]

    @property
    def ratio(self) -> float:
        return self.tiercel_us / self.rival_us


def _check(case: Case, found: Any, expected: Any) -> None:
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        raise ValueError(
            f"expected {expected.dtype}{expected.shape}, found {found.dtype}{found.shape}"
        )
    if case.is_random:
        agrees = np.allclose(
            [found.mean(), found.std()], [expected.mean(), expected.std()], 0, 0.02
        )
    elif expected.dtype.kind == "f":
        tolerance = _TOLERANCES[expected.itemsize]
        largest = float(np.abs(expected).max(initial=0))
        agrees = np.allclose(found, expected, tolerance, tolerance * largest)
    else:
        agrees = np.array_equal(found, expected)
    if not agrees:
        raise ValueError("the answer differs from ONNX Runtime's")


def _least_microseconds(runs: list[Callable[[], object]], seconds: float) -> list[float]:
    least = [float("inf")] * len(runs)
    deadline = time.thread_time() + seconds
    turns = 0
    while turns < _LEAST_RUNS or time.thread_time() < deadline:
        turns += 1
        for i, run in enumerate(runs):
            start = time.thread_time_ns()
            run()
            least[i] = min(least[i], (time.thread_time_ns() - start) / 1e3)
    return least


def measure(case: Case, seconds: float) -> Timing:
    """Raises ValueError if the engines' answers differ."""
    source, inputs = case.build()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    rival = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    model = tiercel.load(source, threads=1)
    for found, expected in zip(model.run(inputs).values(), rival.run(None, inputs), strict=True):
        _check(case, found, expected)
    own, other = _least_microseconds(
        [lambda: model.run(inputs), lambda: rival.run(None, inputs)], seconds
    )
    kernels = dict.fromkeys(step.kernel for step in model.profile(inputs))
    return Timing(case.name, own, other, list(kernels))


def _report(timings: list[Timing], show: float) -> None:
    print("| Case | Tiercel, us | ONNX Runtime, us | Ratio | Kernels |\n|---|---|---|---|---|")
    for one in sorted(timings, key=lambda one: -one.ratio):
        if one.ratio > show:
            times = f"{one.tiercel_us:.0f} | {one.rival_us:.0f} | {one.ratio:.2f}"
            print(f"| {one.name} | {times} | {' '.join(one.kernels)} |")
    ratios = [one.ratio for one in timings]
    within = sum(ratio <= _TARGET for ratio in ratios)
    print(
        f"\n{len(ratios)} cases: {within} ({within / len(ratios):.1%}) take at most {_TARGET} times"
        f" ONNX Runtime's time, and {sum(ratio > _CLIFF for ratio in ratios)} over {_CLIFF} times."
        f" Geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.1f}."
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the size of every case")
    parser.add_argument("--seconds", type=float, default=0.02, help="of timing, for each case")
    parser.add_argument("--show", type=float, default=_TARGET, help="list the ratios above this")
    parser.add_argument("--json", type=Path, help="write every result to this file")
    arguments = parser.parse_args()
    cases = [case for case in all_cases(arguments.scale) if re.search(arguments.pattern, case.name)]
    if not cases:
        parser.error(f"no case's name matches {arguments.pattern}")
    timings = []
    for case in cases:
        try:
            timings.append(measure(case, arguments.seconds))
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            print(f"FAILED: {case.name}: {error}")
    if timings:
        _report(timings, arguments.show)
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(one) for one in timings], indent=2) + "\n")
    return int(len(timings) < len(cases))


if __name__ == "__main__":
    sys.exit(main())
