"""Compares a device's results with the CPU's, on models with seeded weights."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from test.zoo.catalog import ARCHITECTURES, Variant
from test.zoo.engines import relative_errors
from test.zoo.export import export
from test.zoo.inputs import make_inputs

# The slowest first.
NAMES = ("detr", "whisper", "distilgpt2", *ARCHITECTURES)


@dataclass
class Agreement:
    error: float  # The largest relative L2 error of any output.
    steps: int
    host_steps: list[str]
    # Of the last request: the milliseconds that each kernel took in all.
    kernel_times: dict[str, float]


def compare(name: str, folder: Path, device: str) -> Agreement:
    import tiercel

    with tempfile.TemporaryDirectory() as scratch:
        if name in ARCHITECTURES:
            variant = Variant(name, "seeded")
            path = export(variant, folder)
            requests = [make_inputs(variant, batch) for batch in (3, 1)]
        else:
            from test.zoo.seeded_tasks import export_task

            path = Path(scratch) / f"{name}.onnx"
            requests = export_task(name, path)
        converted = Path(scratch) / f"{name}.tier"
        tiercel.convert(path, converted)
        expected = tiercel.load(converted, threads=2)
        session = tiercel.load(converted, device=device).session()
        errors: list[float] = []
        host_steps: list[str] = []
        for inputs in requests:
            errors += relative_errors(session.run(inputs), dict(expected.run(inputs))).values()
            host_steps += [f"{s.op} {s.name}" for s in session.steps if s.device == "cpu"]
        session.profiling = True
        session.run(requests[-1])
    times: dict[str, float] = {}
    for step in session.steps:
        times[step.kernel] = times.get(step.kernel, 0) + step.milliseconds
    return Agreement(max(errors), len(session.steps), host_steps, times)
