"""Times Tiercel and ONNX Runtime on the CPU, taking turns at the jobs of examples/models.

    python -m benchmarks.real_models [--examples whisper piper] [--threads 2]
    python -m benchmarks.real_models --new-shapes

A job is timed only after its answers agree. Its time is that of all its calls of the engine,
without the example's own code.
"""

import argparse
import itertools
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks.cpu import ONNX_RUNTIME, PAUSE_SECONDS, processor_name
from benchmarks.report import TIERCEL, Row, publish
from examples.models import EXAMPLES, ocr
from examples.models.comparison import compare
from examples.models.job import Job
from test.zoo.catalog import PUBLISHED_MINILM, Variant
from test.zoo.engines import Engine, open_onnx_runtime, open_tiercel
from test.zoo.export import DEFAULT_FOLDER
from test.zoo.inputs import Arrays, make_inputs
from test.zoo.published import from_hub

LEAST_ROUNDS = 2
TURN_SECONDS = 0.1
# A shape is new only once for each load of a model.
LOADS = 3


class Stopwatch:
    """Adds up the time spent in the engines that it wraps."""

    def __init__(self) -> None:
        self.milliseconds = 0.0

    def timing(self, engine: Engine) -> Engine:
        def run(inputs: Arrays) -> Arrays:
            start = time.perf_counter()
            outputs = engine(inputs)
            self.milliseconds += 1000 * (time.perf_counter() - start)
            return outputs

        return run


def time_turn(job: Job, engines: list[Engine]) -> list[float]:
    time.sleep(PAUSE_SECONDS)
    milliseconds: list[float] = []
    while sum(milliseconds) < 1000 * TURN_SECONDS:
        stopwatch = Stopwatch()
        job.run(*map(stopwatch.timing, engines))
        milliseconds.append(stopwatch.milliseconds)
    return milliseconds


def time_job(name: str, arguments: argparse.Namespace) -> Row:
    job, row = EXAMPLES[name](arguments.folder), Row(name, 1)
    contenders = {
        TIERCEL: [open_tiercel(path, arguments.threads) for path in job.files],
        ONNX_RUNTIME: [open_onnx_runtime(path, arguments.threads) for path in job.files],
    }
    found = compare(job, *contenders.values())
    row.error[TIERCEL] = found.error
    if not found.agrees:
        row.failure[TIERCEL] = str(found)
        return row
    times: dict[str, list[float]] = {engine: [] for engine in contenders}
    deadline = time.perf_counter() + arguments.seconds
    for rounds_done in itertools.count():
        if rounds_done >= LEAST_ROUNDS and time.perf_counter() > deadline:
            break
        for engine, samples in times.items():
            samples.extend(time_turn(job, contenders[engine]))
    row.median_ms = {engine: statistics.median(samples) for engine, samples in times.items()}
    return row


def first_over_warm(engine: Engine, inputs: Arrays) -> float:
    stopwatches = [Stopwatch() for _ in range(4)]
    for stopwatch in stopwatches:
        stopwatch.timing(engine)(inputs)
    first, *warm = (stopwatch.milliseconds for stopwatch in stopwatches)
    return first / statistics.median(warm)


def print_new_shapes(name: str, path: Path, requests: list[Arrays], threads: int) -> None:
    """Each request has a shape of its own. The first, which packs the weights, is not counted."""
    engines = (open_tiercel(path, threads) for _ in range(LOADS))
    loads = [[first_over_warm(engine, inputs) for inputs in requests][1:] for engine in engines]
    ratios = [statistics.median(of_shape) for of_shape in zip(*loads, strict=True)]
    print(f"| {name} | {statistics.median(ratios):.2f} | {max(ratios):.2f} |")


def time_new_shapes(folder: Path, threads: int) -> None:
    print("The first run at a new shape, over a warm one\n")
    print("| Model | Median | Worst |\n|---|---|---|")
    # Growing, so that each also needs a larger arena.
    sentences = [make_inputs(Variant("minilm"), 1, length) for length in range(4, 129, 6)]
    print_new_shapes("MiniLM", from_hub(*PUBLISHED_MINILM), sentences, threads)
    lines = [{"x": ocr.printed("Tiercel", 48, width)} for width in range(32, 513, 24)]
    print_new_shapes("OCR recogniser", ocr.ocr_recogniser(folder).files[0], lines, threads)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--examples", nargs="+", choices=EXAMPLES, default=list(EXAMPLES))
    parser.add_argument("--new-shapes", action="store_true", help="time first runs instead")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=2, help="the least time to spend on a job")
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the files")
    parser.add_argument("--json", type=Path, help="write the results to this file")
    parser.set_defaults(chart=None)
    arguments = parser.parse_args()
    if arguments.new_shapes:
        time_new_shapes(arguments.folder, arguments.threads)
        return 0
    rows = []
    for name in arguments.examples:
        rows.append(time_job(name, arguments))
        print(rows[-1], file=sys.stderr)
    title = (
        f"{processor_name()}, {arguments.threads} threads, ONNX Runtime {version('onnxruntime')}"
    )
    exit_code = publish(title, rows, arguments)
    if ratios := [ratio for row in rows if (ratio := row.ratio_to_best_rival())]:
        print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
