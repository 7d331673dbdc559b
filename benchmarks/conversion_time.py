"""Prints how the CPU time of converting a model grows with its nodes, for several shapes of graph.

./dev python benchmarks/conversion_time.py [--nodes 1000 10000 100000] [--graphs NAME...]

Fails if ten times the nodes take over fifteen times as long.
"""

import argparse
import itertools
import math
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import onnx
import onnx.parser

import tiercel

GROWTH_LIMIT = 15
HEADER = """
<ir_version: 10, opset_import: ["" : 20]>
chain (float[batch, 2, 4, width] x0, float[batch, length, 4] v0, bool flag) => (float[] y)
<float[2, 2, 1, 1] w = {1, 2, 3, 4}, float[2] c = {1, 2}, int64[1] rest = {-1},
 float[4, 4] m = {1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5, 4, 3, 2}, float[4] g = {1, 2, 3, 4},
 int64[4] heads = {0, 0, 2, 2}, int64[3] joined = {0, 0, 4}>
"""
# A block to repeat, in which `@` is its number and `#` the next, and the node that makes `y`.
# There `@` is the number of blocks, and `*` lists a result of each.
GRAPHS = {
    "convolutions": (
        [
            "a@ = Conv(x@, w, c)",
            "b@ = BatchNormalization(a@, c, c, c, c)",
            "r@ = Relu(b@)",
            "x# = Add(r@, x@)",
        ],
        "y = Identity(x@)",
    ),
    "elementwise": (["a@ = Tanh(x@)", "x# = Mul(a@, x0)"], "y = Identity(x@)"),
    "shapes": (
        [
            "s@ = Shape(x@)",
            "n@ = Shape<end = 1>(x@)",
            "t@ = Concat<axis = 0>(n@, rest)",
            "f@ = Reshape(x@, t@)",
            "p@ = Softmax(f@)",
            "x# = Reshape(p@, s@)",
        ],
        "y = Identity(x@)",
    ),
    "attention": (
        [
            "p@ = MatMul(v@, m)",
            "h@ = Reshape(p@, heads)",
            "q@ = Transpose<perm = [0, 2, 1, 3]>(h@)",
            "k@ = Transpose<perm = [0, 2, 3, 1]>(h@)",
            "s@ = MatMul(q@, k@)",
            "e@ = Softmax(s@)",
            "a@ = MatMul(e@, q@)",
            "t@ = Transpose<perm = [0, 2, 1, 3]>(a@)",
            "j@ = Reshape(t@, joined)",
            "v# = LayerNormalization(j@, g, g)",
        ],
        "y = Identity(v@)",
    ),
    "branches": (
        [
            "x# = If<then_branch = a() => (float[] t@) { t@ = Tanh(x@) },",
            "  else_branch = b() => (float[] e@) { e@ = Mul(x@, x0) }>",
            "  (flag)",
        ],
        "y = Identity(x@)",
    ),
    "wide": (
        [
            "k@ = Constant<value_float = @.5>()",
            "m@ = Add(m, k@)",
            "p@ = MatMul(v0, m@)",
            "r@ = Relu(p@)",
        ],
        "y = Concat<axis = 2>(*)",
    ),
}


def make_model(name: str, nodes: int) -> onnx.ModelProto:
    block, last = GRAPHS[name]
    count = nodes // len(block)
    text = "\n".join(block)
    body = [text.replace("@", str(i)).replace("#", str(i + 1)) for i in range(count)]
    body.append(last.replace("@", str(count)).replace("*", ",".join(f"r{i}" for i in range(count))))
    return onnx.parser.parse_model(HEADER + "{" + "\n".join(body) + "}")


def convert(source: Path) -> float:
    start = time.process_time()
    tiercel.convert(source, source.with_suffix(".tier"))
    return time.process_time() - start


def measure(name: str, nodes: int, repeats: int) -> float:
    """The median over new processes, so that no size gains from a warm heap."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "model.onnx"
        source.write_bytes(make_model(name, nodes).SerializeToString())
        with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
            return sorted(pool.map(convert, [source] * repeats, chunksize=1))[repeats // 2]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--nodes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=GRAPHS)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    worst = 0.0
    for name in arguments.graphs:
        points = [(nodes, measure(name, nodes, arguments.repeats)) for nodes in arguments.nodes]
        line = f"{name}: {points[0][0]} nodes {points[0][1]:.3f} s"
        for (few, before), (many, after) in itertools.pairwise(points):
            growth = (after / before) ** (1 / math.log10(many / few))
            line += f"; {many} nodes {after:.3f} s, {growth:.1f} times for each tenfold"
            worst = max(worst, growth)
        print(line, flush=True)
    sys.exit(worst > GROWTH_LIMIT)


if __name__ == "__main__":
    main()
