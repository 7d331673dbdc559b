"""What both benchmarks share: their common options, and the table, JSON and chart they write."""

import argparse
import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from test.zoo.catalog import EXPORTERS, MODELS, WEIGHTS
from test.zoo.export import DEFAULT_FOLDER

TIERCEL = "Tiercel"


@dataclass
class Row:
    """One model at one batch size. The dictionaries are keyed by engine."""

    model: str
    batch: int
    median_ms: dict[str, float] = field(default_factory=dict)
    # Of the outputs, in relative L2 terms, against ONNX Runtime's in fp32.
    error: dict[str, float] = field(default_factory=dict)
    # Why an engine has no time.
    failure: dict[str, str] = field(default_factory=dict)
    # How long Tiercel took to load the model and run it once.
    first_answer_s: float | None = None

    def ratio_to_best_rival(self) -> float | None:
        rivals = [time for engine, time in self.median_ms.items() if engine != TIERCEL]
        if not rivals or TIERCEL not in self.median_ms:
            return None
        return self.median_ms[TIERCEL] / min(rivals)


def make_parser(description: str | None, batches: list[int]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--batches", nargs="+", type=int, default=batches)
    parser.add_argument("--weights", choices=WEIGHTS, default="seeded")
    parser.add_argument("--exporter", choices=EXPORTERS, default="torchscript")
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER, help="keeps the exports")
    parser.add_argument("--json", type=Path, help="write the results to this file")
    parser.add_argument("--chart", type=Path, help="draw the results in this .svg or .png file")
    return parser


def publish(title: str, rows: list[Row], arguments: argparse.Namespace) -> int:
    """Reports the rows as the arguments ask, and returns the exit code."""
    engines = list(dict.fromkeys([TIERCEL, *(name for row in rows for name in row.median_ms)]))
    print(f"{title}; median ms\n")
    headings = ["Model", "Batch", *engines, "Tiercel / best rival"]
    first_answers = any(row.first_answer_s for row in rows)
    headings += ["First answer, s"] if first_answers else []
    print("| " + " | ".join(headings) + " |")
    print("|---" * len(headings) + "|")
    for row in rows:
        cells = [f"{row.median_ms[name]:.4g}" if name in row.median_ms else "" for name in engines]
        ratio = row.ratio_to_best_rival()
        cells.append("" if ratio is None else f"{ratio:.2f}")
        if first_answers:
            cells.append(f"{row.first_answer_s:.1f}" if row.first_answer_s else "")
        print("| " + " | ".join([row.model, str(row.batch), *cells]) + " |")
    if ratios := [ratio for row in rows if (ratio := row.ratio_to_best_rival())]:
        print(f"\nTiercel / best rival, by geometric mean: {statistics.geometric_mean(ratios):.2f}")
    for row in rows:
        for engine, reason in row.failure.items():
            print(f"FAILED: {engine} on {row.model}, batch {row.batch}: {reason}")
    if arguments.json:
        results = {"title": title, "results": [asdict(row) for row in rows]}
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    if arguments.chart:
        draw_chart(title, rows, engines, arguments.chart)
    return int(any(row.failure for row in rows))


def draw_chart(title: str, rows: list[Row], engines: list[str], path: Path) -> None:
    """One panel for each row, since their times differ a hundredfold."""
    from matplotlib.figure import Figure

    models = list(dict.fromkeys(row.model for row in rows))
    batches = sorted({row.batch for row in rows})
    size = (2 + 2.2 * len(models), 0.5 + (0.6 + 0.3 * len(engines)) * len(batches))
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(f"{title}; median ms, shorter is better", fontsize="medium")
    panels = figure.subplots(len(batches), len(models), sharey=True, squeeze=False)
    for row in rows:
        panel = panels[batches.index(row.batch), models.index(row.model)]
        times = [row.median_ms.get(engine, 0) for engine in engines]
        colours = ["tab:orange" if engine == TIERCEL else "silver" for engine in engines]
        bars = panel.barh(engines, times, color=colours)
        panel.bar_label(bars, [f"{time:.3g}" if time else "" for time in times], padding=2)
        panel.set_title(f"{row.model}, batch {row.batch}", fontsize="medium", loc="left")
        panel.margins(x=0.3)
        panel.set_xticks([])
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0, 0].invert_yaxis()
    figure.savefig(path)
