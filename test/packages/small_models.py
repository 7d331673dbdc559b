"""The models that the tests of the Java and JavaScript APIs load by name."""

import numpy as np
from onnx import TensorProto

from test.packages.cases import converted

TYPES = [
    name
    for name, code in TensorProto.DataType.items()
    if code <= TensorProto.INT2 and not name.startswith(("UNDEFINED", "STRING", "COMPLEX"))
]
GRAPHS = {
    "sum": """(float[n] x, float[n] before) => (float[n] total, float[n] twice) {
        total = Add(x, before)
        twice = Add(total, total) }""",
    "twice": "(string[n] x) => (string[n] y) { y = StringConcat(x, x) }",
    "fill": "(float[1] x, int64[2] sizes) => (float[m, n] y) { y = Expand(x, sizes) }",
    "containers": """(seq(float[n]) list, optional(float[1]) maybe)
        => (seq(float[n]) longer, bool has) <int64 zero = {0}> {
        first = SequenceAt(list, zero)
        longer = SequenceInsert(list, first)
        has = OptionalHasElement(maybe) }""",
    "loop": """(int64 turns, float[1] x) => (float[1] y) <bool yes = {1}, float one = {1}> {
        y = Loop(turns, yes, x) <body = b (int64 i, bool go, float[1] a) => (bool on, float[1] c) {
            on = Identity(go)
            c = Add(a, one) }> }""",
    "types": "({}) => ({}) {{ {} }}".format(
        ", ".join(f"{name.lower()}[2] X{name}" for name in TYPES),
        ", ".join(f"{name.lower()}[2] Y{name}" for name in TYPES),
        " ".join(f"Y{name} = Identity(X{name})" for name in TYPES),
    ),
}


def write(folder):
    for name, graph in GRAPHS.items():
        converted(folder, name, f"g {graph}")
    table = {"table": np.arange(100_000, dtype=np.float32)}
    converted(folder, "table", "g (int64[1] i) => (float[1] y) { y = Gather(table, i) }", table)
