"""Times a run of a one-operator model: the cost of the API itself.

./dev python -m benchmarks.overhead
"""

import json
import statistics
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnx.parser

import tiercel
from test.zoo.engines import command_line

_MODEL = '<ir_version: 10, opset_import: ["": 21]> g (float[4] x) => (float[4] y) { y = Relu(x) }'
_CALLS = 10_000


def _native_microseconds(path: Path) -> float:
    """`tiercel bench` calls tiercel_session_run with buffers of its own."""
    report = subprocess.check_output([command_line(), "bench", path, "--runs", "200000", "--json"])
    return 1e3 * float(json.loads(report)["median_ms"])


def _python_microseconds(path: Path) -> float:
    model = tiercel.load(path)
    inputs = {"x": np.array([-1, 2, -3, 4], np.float32)}
    np.testing.assert_array_equal(model.run(inputs)["y"], [0, 2, 0, 4])
    totals = timeit.repeat(lambda: model.run(inputs), number=_CALLS, repeat=21)
    return 1e6 * statistics.median(totals) / _CALLS


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "relu.onnx"
        onnx.save(onnx.parser.parse_model(_MODEL), path)
        print(f"C++     {_native_microseconds(path):.2f} us a run")
        print(f"Python  {_python_microseconds(path):.2f} us a run")


if __name__ == "__main__":
    main()
