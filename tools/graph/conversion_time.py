"""Prints the CPU time of converting ever larger models, which should grow as their nodes do.

./dev python tools/graph/conversion_time.py [NODES...]
"""

import sys
import tempfile
import time
from pathlib import Path

import onnx
import onnx.parser

import tiercel

HEADER = """
<ir_version: 10, opset_import: ["" : 20]>
chain (float[batch, 2, 4, width] x0) => (float[batch, 2, 4, width] x{count})
<float[2, 2, 1, 1] w = {{1, 2, 3, 4}}, float[2] c = {{1, 2}}, int64[1] rest = {{-1}}>
"""
# The inside of a block that turns `x` into `y`.
BLOCKS = {
    "convolutions": [
        "a@ = Conv({x}, w, c)",
        "b@ = BatchNormalization(a@, c, c, c, c)",
        "r@ = Relu(b@)",
        "{y} = Add(r@, {x})",
    ],
    "elementwise": ["a@ = Tanh({x})", "{y} = Mul(a@, x0)"],
    "shapes": [
        "s@ = Shape({x})",
        "n@ = Shape<end = 1>({x})",
        "t@ = Concat<axis = 0>(n@, rest)",
        "f@ = Reshape({x}, t@)",
        "p@ = Softmax(f@)",
        "{y} = Reshape(p@, s@)",
    ],
}


def make_model(block: list[str], nodes: int) -> onnx.ModelProto:
    count = nodes // len(block)
    text = "\n".join(block)
    body = (text.format(x=f"x{i}", y=f"x{i + 1}").replace("@", str(i)) for i in range(count))
    return onnx.parser.parse_model(HEADER.format(count=count) + "{" + "\n".join(body) + "}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder) / "model.onnx", Path(folder) / "model.tier"
        for name, block in BLOCKS.items():
            for nodes in map(int, sys.argv[1:] or ["10000", "100000"]):
                onnx.save(make_model(block, nodes), source)
                start = time.process_time()
                tiercel.convert(source, target)
                print(f"{name}, {nodes} nodes: {time.process_time() - start:.2f} s", flush=True)


if __name__ == "__main__":
    main()
