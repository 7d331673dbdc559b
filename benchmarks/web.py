"""Times the WebAssembly build in Node against the native one held to SSE2, both on one thread.

./dev build && ./dev build --target wasm
./dev python --models -m benchmarks.web
"""

import argparse
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import tiercel
from test.zoo.catalog import Variant
from test.zoo.engines import bench
from test.zoo.export import DEFAULT_FOLDER, export
from test.zoo.inputs import Arrays

_WEB_BENCH = Path(__file__).parents[1] / "dist/wasm/bin/tiercel_bench.js"
# tiercel_bench makes up values like these.
_INPUTS: dict[str, Arrays] = {
    "mobilenetv2": {"input": np.random.default_rng(0).random((1, 3, 224, 224), np.float32)},
    "minilm": {
        name: np.ones((1, 128), np.int64)
        for name in ("input_ids", "attention_mask", "token_type_ids")
    },
}


def _native_ms(model: str, path: Path) -> float:
    report = bench(path, _INPUTS[model], ["--threads", "1"], {"TIERCEL_CPU_ISA": "sse2"})
    return float(report["median_ms"])


def _web_ms(model: str, path: Path, node: str) -> float:
    shapes = [f"{name}={'x'.join(map(str, x.shape))}" for name, x in _INPUTS[model].items()]
    report = subprocess.check_output([node, _WEB_BENCH, path, "1", *shapes], text=True)
    (median,) = re.findall(r"median +([\d.]+) ms", report)
    return float(median)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--node", default="node", help="the program to run")
    parser.add_argument("--rounds", type=int, default=3, help="in which the two take turns")
    arguments = parser.parse_args()
    version = subprocess.check_output([arguments.node, "--version"], text=True).strip()
    print(f"Median ms\n\n| Model | SSE2 | Node {version} | Node / SSE2 |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for model in _INPUTS:
            path = Path(folder) / f"{model}.tier"
            tiercel.convert(export(Variant(model), DEFAULT_FOLDER), path)
            rounds = [
                (_native_ms(model, path), _web_ms(model, path, arguments.node))
                for _ in range(arguments.rounds)
            ]
            native, web = (statistics.median(times) for times in zip(*rounds, strict=True))
            print(f"| {model} | {native:.1f} | {web:.1f} | {web / native:.2f} |")


if __name__ == "__main__":
    main()
