"""Shows how Tiercel's cost on the CPU grows with the batch, and when models take turns.

python -m benchmarks.cpu_scaling [--models NAME...] [--batches 1 10]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.report import make_parser
from test.zoo import engines
from test.zoo.catalog import Variant
from test.zoo.export import export_all
from test.zoo.inputs import make_inputs


def milliseconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return 1000 * (time.perf_counter() - start)


def report_batches(
    variant: Variant, path: Path, engine: engines.Engine, arguments: argparse.Namespace
) -> None:
    """Compares the last batch size with the first."""
    batches = [
        make_inputs(variant, batch) for batch in (arguments.batches[0], arguments.batches[-1])
    ]
    options = ["--runs=1", "--warmup=0", f"--threads={arguments.threads}"]
    arenas = [engines.bench(path, inputs, options)["arena_bytes"] for inputs in batches]
    ratios = []
    for _ in range(arguments.rounds):
        engine(batches[0])  # Refills the caches.
        small, large = (milliseconds(partial(engine, inputs)) for inputs in batches)
        ratios.append(large / small)
    print(
        f"{variant.model}, batch {arguments.batches[-1]} over batch {arguments.batches[0]}: "
        f"time {statistics.median(ratios):.1f}, arena {arenas[1] / arenas[0]:.1f}"
    )


def report_turns(runs: list[Callable[[], object]], rounds: int) -> None:
    ratios = []
    for _ in range(rounds):
        # Alone, a model runs straight after itself.
        alone = sum([milliseconds(run) for _ in range(2)][-1] for run in runs)
        ratios.append(sum(milliseconds(run) for run in runs) / alone)
    print(f"{len(runs)} models in turn over their times alone: {statistics.median(ratios):.2f}")


def main() -> None:
    parser = make_parser(__doc__, batches=[1, 10])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    variants = [Variant(name, arguments.weights, arguments.exporter) for name in arguments.models]
    runs: list[Callable[[], object]] = []
    for variant, path in zip(variants, export_all(variants, arguments.folder, jobs=1), strict=True):
        engine = engines.open_tiercel(path, arguments.threads)
        report_batches(variant, path, engine, arguments)
        runs.append(partial(engine, make_inputs(variant, arguments.batches[0])))
    report_turns(runs, 3 * arguments.rounds)


if __name__ == "__main__":
    main()
