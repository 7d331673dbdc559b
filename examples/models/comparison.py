"""Runs a Job in Tiercel and in ONNX Runtime, and judges the answers."""

import math
from dataclasses import dataclass

from examples.models.job import Answer, Job
from test.zoo.engines import FP32_TOLERANCE, Engine, open_onnx_runtime, relative_errors

# How many times ONNX Runtime's error against the fp32 model Tiercel's may be.
LOWERED_ERROR_RATIO = 1.5


@dataclass(frozen=True)
class Comparison:
    text: str
    onnx_runtime_text: str
    # The largest relative L2 error: against ONNX Runtime, or else against the fp32 model.
    error: float
    # None if any finite numbers will do.
    limit: float | None

    @property
    def agrees(self) -> bool:
        close = math.isfinite(self.error) if self.limit is None else self.error <= self.limit
        return close and self.text == self.onnx_runtime_text

    def describe_error(self) -> str:
        limit = "the model is chaotic" if self.limit is None else f"the limit is {self.limit:.1e}"
        return f"{self.error:.1e} ({limit})"


def compare(job: Job, tiercel: list[Engine], onnx_runtime: list[Engine]) -> Comparison:
    ours, theirs = job.run(*tiercel), job.run(*onnx_runtime)
    exact, limit = theirs, FP32_TOLERANCE
    if job.originals is not None:
        exact = job.run(*(open_onnx_runtime(path, 1) for path in job.originals))
        limit = LOWERED_ERROR_RATIO * _error(theirs, exact)
    return Comparison(ours.text, theirs.text, _error(ours, exact), None if job.chaotic else limit)


def _error(found: Answer, expected: Answer) -> float:
    return max(relative_errors(found.arrays, expected.arrays).values())
