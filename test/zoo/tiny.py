"""Tiny networks with seeded weights, node for node in the forms that PyTorch's exporter writes.

They need no PyTorch. Batch norms stay apart, and sizes are read from tensors as the model runs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Example = tuple[onnx.ModelProto, dict[str, np.ndarray]]

LAYERS = 2
_WIDTH, _HEADS, _HEAD, _VOCABULARY = 32, 4, 8, 50
_LOWEST = float(np.finfo(np.float32).min)


class _Network:
    """An operand is a value's name, a float, an integer or a list of integers."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.graph = onnx.GraphProto(name="tiny")
        self.feeds: dict[str, np.ndarray] = {}

    def __call__(self, op: str, *operands: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        name = f"{op}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def _constant(self, x: Any) -> str:
        value = np.asarray(x, np.float32 if isinstance(x, float) else np.int64)
        return self("Constant", value=numpy_helper.from_array(value))

    def input(self, name: str, dims: Sequence[int | str], value: np.ndarray) -> str:
        code = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.graph.input.append(helper.make_tensor_value_info(name, code, dims))
        self.feeds[name] = value
        return name

    def floats(self, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape).astype(np.float32)

    def weights(self, *shape: int, low: float = -0.3, high: float = 0.3) -> str:
        name = f"weights_{len(self.graph.initializer)}"
        values = self.random.uniform(low, high, shape).astype(np.float32)
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def gains(self, size: int) -> str:
        return self.weights(size, low=0.5, high=1.5)

    def finish(self, *outputs: str) -> Example:
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=8), self.feeds

    def size(self, x: str, axis: int) -> str:
        return self("Gather", self("Shape", x), axis)

    def sizes(self, *entries: int | str) -> str:
        lists = [self("Unsqueeze", x, [0]) if isinstance(x, str) else [x] for x in entries]
        return self("Concat", *lists, axis=0)

    def expand(self, x: str, *entries: int | str) -> str:
        shape = self.sizes(*entries)
        kept = self("Equal", shape, [-1] * len(entries))
        return self("Expand", x, self("Where", kept, [1] * len(entries), shape))

    def image(self) -> str:
        return self.input("image", ["batch", 3, 32, 32], self.floats(2, 3, 32, 32))

    def conv(
        self, x: str, before: int, after: int, side: int, step: int = 1, group: int = 1
    ) -> str:
        w = self.weights(after, before // group, side, side)
        y = self("Conv", x, w, strides=[step] * 2, pads=[side // 2] * 4, group=group)
        scale, bias, mean = self.gains(after), self.weights(after), self.weights(after)
        return self("BatchNormalization", y, scale, bias, mean, self.gains(after))

    def head(self, x: str, width: int) -> str:
        return self("Gemm", x, self.weights(10, width), self.weights(10), transB=1)

    def linear(self, x: str, before: int, after: int, bias: bool = True) -> str:
        y = self("MatMul", x, self.weights(before, after))
        return self("Add", self.weights(after), y) if bias else y

    def layer_norm(self, x: str) -> str:
        return self("LayerNormalization", x, self.gains(_WIDTH), self.weights(_WIDTH))

    def rms_norm(self, x: str) -> str:
        wide = self("Cast", x, to=TensorProto.FLOAT)
        variance = self("ReduceMean", self("Pow", wide, 2.0), axes=[-1])
        y = self("Mul", wide, self("Div", 1.0, self("Sqrt", self("Add", variance, 1e-5))))
        return self("Mul", self.gains(_WIDTH), self("Cast", y, to=TensorProto.FLOAT))

    def heads(self, x: str, count: int = _HEADS, bias: bool = True) -> str:
        y = self.linear(x, _WIDTH, count * _HEAD, bias)
        split = self("Reshape", y, self.sizes(self.size(y, 0), self.size(y, 1), count, _HEAD))
        return self("Transpose", split, perm=[0, 2, 1, 3])

    def attend(self, q: str, k: str, v: str, mask: str | None, bias: bool = True) -> str:
        keys = self("Transpose", k, perm=[0, 1, 3, 2])
        scores = self("MatMul", self("Mul", q, _HEAD**-0.25), self("Mul", keys, _HEAD**-0.25))
        shares = self("Softmax", self("Add", scores, mask) if mask else scores, axis=-1)
        y = self("Transpose", self("MatMul", shares, v), perm=[0, 2, 1, 3])
        joined = self("Reshape", y, self.sizes(self.size(y, 0), self.size(y, 1), _WIDTH))
        return self.linear(joined, _WIDTH, _WIDTH, bias)

    def self_attention(self, x: str, mask: str | None = None) -> str:
        return self.attend(self.heads(x), self.heads(x), self.heads(x), mask)

    def mlp(self, x: str) -> str:
        up = self.linear(x, _WIDTH, 4 * _WIDTH)
        gate = self("Add", self("Erf", self("Div", up, 2**0.5)), 1.0)
        return self.linear(self("Mul", self("Mul", up, gate), 0.5), 4 * _WIDTH, _WIDTH)

    def token_ids(self, name: str) -> str:
        return self.input(name, ["batch", "length"], self.random.integers(0, _VOCABULARY, (2, 6)))

    def embed(self, ids: str) -> str:
        return self("Gather", self.weights(_VOCABULARY, _WIDTH), ids)


def resnet() -> Example:
    n = _Network()
    x = n("Relu", n.conv(n.image(), 3, 8, 7, 2))
    x = n("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for before, step in [(8, 2), (32, 1)]:
        y = n("Relu", n.conv(x, before, 8, 1))
        y = n.conv(n("Relu", n.conv(y, 8, 8, 3, step)), 8, 32, 1)
        x = n("Relu", n("Add", y, x if step == 1 else n.conv(x, before, 32, 1, step)))
    return n.finish(n.head(n("Flatten", n("GlobalAveragePool", x)), 32))


def mobilenet() -> Example:
    n = _Network()
    x = n("Clip", n.conv(n.image(), 3, 8, 3, 2), 0.0, 6.0)
    for step in (2, 1):
        y = n("Clip", n.conv(x, 8, 48, 1), 0.0, 6.0)
        y = n.conv(n("Clip", n.conv(y, 48, 48, 3, step, 48), 0.0, 6.0), 48, 8, 1)
        x = n("Add", x, y) if step == 1 else y
    return n.finish(n.head(n("Flatten", n("GlobalAveragePool", x)), 8))


def vit() -> Example:
    n = _Network()
    x = n("Conv", n.image(), n.weights(_WIDTH, 3, 8, 8), n.weights(_WIDTH), strides=[8, 8])
    flat = n("Concat", n("Slice", n("Shape", x), [0], [2]), [-1], axis=0)
    x = n("Transpose", n("Reshape", x, flat), perm=[0, 2, 1])
    token = n.expand(n.weights(1, 1, _WIDTH), n.size(x, 0), -1, -1)
    x = n("Add", n("Concat", token, x, axis=1), n.weights(1, 17, _WIDTH))
    for _ in range(LAYERS):
        x = n("Add", n.self_attention(n.layer_norm(x)), x)
        x = n("Add", n.mlp(n.layer_norm(x)), x)
    return n.finish(n.head(n("Gather", n.layer_norm(x), 0, axis=1), _WIDTH))


def bert() -> Example:
    n = _Network()
    ids = n.token_ids("input_ids")
    seen = n.input("attention_mask", ["batch", "length"], np.array([[1] * 6, [1] * 4 + [0] * 2]))
    batch, length = n.size(ids, 0), n.size(ids, 1)
    places = n("Slice", [list(range(_VOCABULARY))], [0], n.sizes(length), [1])
    x = n("Add", n("Add", n.embed(ids), n.embed(n.token_ids("token_type_ids"))), n.embed(places))
    x = n.layer_norm(x)
    square = n.expand(n("Unsqueeze", n("Unsqueeze", seen, [1]), [2]), batch, 1, length, length)
    hidden = n("Sub", 1.0, n("Cast", square, to=TensorProto.FLOAT))
    mask = n("Where", n("Cast", hidden, to=TensorProto.BOOL), _LOWEST, hidden)
    for _ in range(LAYERS):
        x = n.layer_norm(n("Add", n.self_attention(x, mask), x))
        x = n.layer_norm(n("Add", n.mlp(x), x))
    return n.finish(x, n("Tanh", n.head(n("Gather", x, 0, axis=1), _WIDTH)))


def biased_encoder(
    between: Callable[[_Network, str], str], shape: Sequence[int | str] = ("batch", "length")
) -> onnx.ModelProto:
    """Two attentions on `x`, with `bias` added to each key's scores, and other steps between."""
    n = _Network()
    x = n.input("x", [*shape, _WIDTH], n.floats())
    mask = n("Unsqueeze", n.input("bias", shape, n.floats()), [1, 2])
    x = between(n, n.self_attention(x, mask))
    return n.finish(n.self_attention(x, mask))[0]


def cross_attention() -> onnx.ModelProto:
    """From `queries` to `x`, which is declared as equally long, with `bias` added for each key."""
    n = _Network()
    queries, x = (n.input(name, [2, 6, _WIDTH], n.floats()) for name in ("queries", "x"))
    mask = n("Unsqueeze", n.input("bias", [2, 6], n.floats()), [1, 2])
    return n.finish(n.attend(n.heads(queries), n.heads(x), n.heads(x), mask))[0]


def decoder() -> Example:
    """A Llama with grouped keys and values, which takes and gives its KV cache."""
    n = _Network()
    shared = _HEADS // 2
    ids = n.token_ids("input_ids")
    places = n.input("position_ids", ["batch", "length"], np.tile(np.arange(3, 9), (2, 1)))
    dims: list[int | str] = ["batch", shared, "past", _HEAD]
    pasts = [n.input(f"past_{i}", dims, n.floats(2, shared, 3, _HEAD)) for i in range(2 * LAYERS)]
    batch, start = n.size(ids, 0), n.size(pasts[0], 2)
    total = n("Add", start, n.size(ids, 1))
    queries = n("Unsqueeze", n("Range", start, total, 1), [1])
    later = n("Greater", n("Range", 0, total, 1), queries)
    mask = n.expand(n("Unsqueeze", n("Where", later, _LOWEST, 0.0), [0, 1]), batch, 1, -1, -1)
    row = n("Cast", n("Unsqueeze", places, [1]), to=TensorProto.FLOAT)
    rates = n.expand(n.weights(1, _HEAD // 2, 1), batch, -1, 1)
    angles = n("Transpose", n("MatMul", rates, row), perm=[0, 2, 1])
    angles = n("Concat", angles, angles, axis=-1)
    cos, sin = (n("Unsqueeze", n(op, angles), [1]) for op in ("Cos", "Sin"))

    def rotate(x: str) -> str:
        first, second = (n("Slice", x, [i], [i + _HEAD // 2], [3]) for i in (0, _HEAD // 2))
        turned = n("Concat", n("Neg", second), first, axis=-1)
        return n("Add", n("Mul", x, cos), n("Mul", turned, sin))

    def repeat(x: str) -> str:
        copies = n.expand(n("Unsqueeze", x, [2]), n.size(x, 0), shared, 2, n.size(x, 2), _HEAD)
        return n("Reshape", copies, n.sizes(n.size(x, 0), _HEADS, n.size(x, 2), _HEAD))

    x, presents = n.embed(ids), []
    for layer in range(LAYERS):
        y = n.rms_norm(x)
        q, k, v = (n.heads(y, count, bias=False) for count in (_HEADS, shared, shared))
        k = n("Concat", pasts[2 * layer], rotate(k), axis=-2)
        v = n("Concat", pasts[2 * layer + 1], v, axis=-2)
        presents += [k, v]
        x = n("Add", x, n.attend(rotate(q), repeat(k), repeat(v), mask, bias=False))
        y = n.rms_norm(x)
        gate, up = (n.linear(y, _WIDTH, 2 * _WIDTH, bias=False) for _ in range(2))
        gated = n("Mul", n("Mul", gate, n("Sigmoid", gate)), up)
        x = n("Add", x, n.linear(gated, 2 * _WIDTH, _WIDTH, bias=False))
    return n.finish(n.linear(n.rms_norm(x), _WIDTH, _VOCABULARY, bias=False), *presents)
