"""Prints the peak resident memory of converting a large model with external data.

./dev python benchmarks/conversion_memory.py [--gigabytes 3] [--precision fp16]

The optimizer rewrites every weight of the model. Mapped pages of its data count as memory. Fails if
the peak reaches 1.5 times the model's size. Needs twice that size of temporary files.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
import onnx.parser

PEAK_LIMIT = 1.5
WIDTH = 2048
# Each weight is transposed; three are then merged into one, and the fourth is scaled.
BLOCK = """
q@ = Gemm<transB = 1>(x@, wq@)
k@ = Gemm<transB = 1>(x@, wk@)
v@ = Gemm<transB = 1>(x@, wv@)
kt@ = Transpose(k@)
s@ = MatMul(q@, kt@)
a@ = MatMul(s@, v@)
x# = Gemm<transB = 1, alpha = 0.5>(a@, wo@)
"""
WEIGHTS = ("wq", "wk", "wv", "wo")


def append_weight(name: str, values: np.ndarray, data: BinaryIO) -> onnx.TensorProto:
    tensor = onnx.TensorProto(name=name, data_type=onnx.TensorProto.FLOAT, dims=values.shape)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=Path(data.name).name)
    tensor.external_data.add(key="offset", value=str(data.tell()))
    data.write(values.data)
    return tensor


def write_model(path: Path, size: float) -> int:
    """Writes a model of at least `size` bytes, and returns the size of its data."""
    values = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), np.float32)
    count = int(np.ceil(size / (len(WEIGHTS) * values.nbytes)))
    body = "".join(BLOCK.replace("@", str(i)).replace("#", str(i + 1)) for i in range(count))
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 20]>'
        f"large (float[rows, {WIDTH}] x0) => (float[rows, {WIDTH}] x{count}) {{{body}}}"
    )
    with path.with_suffix(".data").open("wb") as data:
        for name in (f"{weight}{i}" for i in range(count) for weight in WEIGHTS):
            model.graph.initializer.append(append_weight(name, values, data))
        path.write_bytes(model.SerializeToString())
        return data.tell()


def measure(size: float, precision: str = "fp32") -> tuple[int, int]:
    """Returns the size of the model and the peak of converting it, in bytes."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "model.onnx"
        written = write_model(source, size)
        command = [os.environ["TIERCEL_CLI"], "convert", str(source), "--precision", precision]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError("the conversion failed")
        return written, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--gigabytes", type=float, default=3)
    parser.add_argument("--precision", default="fp32")
    arguments = parser.parse_args()
    size, peak = measure(arguments.gigabytes * 1e9, arguments.precision)
    print(f"{size / 1e9:.2f} GB converts in {peak / 1e9:.2f} GB: {peak / size:.2f} times its size")
    sys.exit(peak >= PEAK_LIMIT * size)


if __name__ == "__main__":
    main()
