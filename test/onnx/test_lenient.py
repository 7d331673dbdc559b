"""Files that break the specification, or are older than opset 7, but whose meaning is plain."""

import numpy as np
import onnx.parser
import pytest
from onnx import helper

import tiercel

BRANCHING = """g (float[2] x, bool c) => (float[2] y) {
    a = Relu(x)
    b = Neg(a)
    e = local.F(x)
    r = If(c) <
        then_branch = t () => (float[2] u) { s = Add(a, b)  u = Mul(s, x) },
        else_branch = f () => (float[2] v) {
            v = If(c) <then_branch = p () => (float[2] i) { i = Abs(x) },
                       else_branch = q () => (float[2] j) { k = Exp(e)  j = Sub(k, b) }> }>
    y = Add(r, a) }
    <domain: "local", opset_import: ["": 21]>
    F (m) => (o) { n = Sin(m)  o = Cos(n) }"""


def shuffle(nodes, random):
    for node in nodes:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                shuffle(attribute.g.node, random)
    shuffled = [nodes[int(i)] for i in random.permutation(len(nodes))]
    del nodes[:]
    nodes.extend(shuffled)


@pytest.mark.parametrize("taken", [True, False])
def test_nodes_in_any_order(models, taken):
    feeds = {"x": np.float32([-1, 2]), "c": np.array(taken)}
    model = models.parse(BRANCHING)
    models.compare(model, feeds)
    expected = models.run(model, feeds)
    for _ in range(20):
        shuffle(model.graph.node, models.random)
        shuffle(model.functions[0].node, models.random)
        models.expect(model, feeds, expected)


def test_a_long_chain_backwards(models):
    count = 50_001
    model = models.parse(f"g (float[1] v0) => (float[1] v{count}) {{ v1 = Neg(v0) }}")
    links = [helper.make_node("Identity", [f"v{i}"], [f"v{i + 1}"]) for i in range(1, count)]
    model.graph.node.extend(reversed(links))
    assert models.run(model, {"v0": np.float32([3])}) == [-3]


@pytest.mark.parametrize(
    "nodes",
    [
        "[knot] y = Add(x, y)",
        "[knot] y = Add(x, z)  z = Relu(y)",
        """[knot] y = If(c) <then_branch = t () => (float[2] u) { u = Relu(y) },
                             else_branch = f () => (float[2] v) { v = Relu(x) }>""",
    ],
)
def test_a_cycle(models, nodes):
    model = models.parse(f"g (float[2] x, bool c) => (float[2] y) {{ {nodes} }}")
    with pytest.raises(tiercel.InvalidModelError, match=r"'knot'.*depends on its own output"):
        models.load(model)


@pytest.mark.parametrize(
    ("imported", "node"),
    [
        ("", "com.microsoft.QuickGelu(x)"),
        ("", "ai.onnx.ml.Binarizer<threshold = 0.5>(x)"),
        ("ai.onnx.ml", "Softmax(x)"),
    ],
)
def test_a_domain_that_is_not_imported(models, imported, node):
    header = f'<ir_version: 9, opset_import: ["{imported}": {1 if imported else 13}]>'
    text = f"{header} g (float[2, 3, 4] x) => (float[2, 3, 4] y) {{ y = {node} }}"
    models.compare(onnx.parser.parse_model(text), {"x": models.floats(2, 3, 4)})


@pytest.mark.parametrize(
    ("equation", "first", "second"),
    [
        ("ij,jk->ik", (2, 1), (3, 4)),
        ("ij,jk->ik", (2, 3), (1, 4)),
        ("ji,jk->ik", (1, 2), (3, 4)),
        ("ji,jk->ik", (3, 2), (1, 4)),
        ("bijl,bljk->bik", (2, 3, 1, 5), (1, 1, 4, 2)),
    ],
)
@pytest.mark.parametrize("fed", [1, 2])
def test_einsum_broadcasts_a_summed_axis(models, equation, first, second, fed):
    inputs = [models.floats(*first), models.floats(*second)]
    models.check("Einsum", inputs, fed=fed, equation=equation)


@pytest.mark.parametrize("empty", [(0,), (1, 0), (5, 0)])
@pytest.mark.parametrize("axis", [1, -1])
def test_an_empty_part_of_another_shape(models, empty, axis):
    x = models.floats(2, 3)
    model, feeds = models.node("Concat", [x, models.floats(*empty), -x], axis=axis)
    models.expect(model, feeds, [np.concatenate([x, -x], axis)])


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Affine", {"alpha": 2.0, "beta": -1.0}),
        ("Crop", {"border": [1, 2, 0, 1]}),
        ("Crop", {"border": [1, 2, 0, 0], "scale": [2, 3]}),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        ("MeanVarianceNormalization", {"across_channels": 1, "normalize_variance": 1}),
        ("MeanVarianceNormalization", {"across_channels": 0, "normalize_variance": 0}),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}),
        ("Scale", {"scale": 3.0}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}),
    ],
)
def test_withdrawn_operators(models, op, attributes):
    models.check(op, [models.floats(1, 3, 5, 6)], opset=8, **attributes)


def test_dynamic_slice(models):
    inputs = [models.floats(4, 5), np.int64([1]), np.int64([-1]), np.int64([1])]
    models.check("DynamicSlice", inputs, opset=9, fed=3)


def test_a_crop_beyond_the_image(models):
    node = models.node("Crop", [models.floats(1, 1, 4, 4)], opset=8, border=[0, 3, 0, 2])
    with pytest.raises(tiercel.InvalidModelError, match="lies within the image"):
        models.run(*node)


X = np.arange(1, 19, dtype=np.float32).reshape(2, 3, 3)
ROW = np.float32([1, 2, 4])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "expected"),
    [
        ("Add", [X, ROW], {"broadcast": 1}, X + ROW),
        ("Sub", [X, ROW], {"broadcast": 1, "axis": 1}, X - ROW[:, None]),
        ("Pow", [X, ROW[:2]], {"broadcast": 1, "axis": 0}, X ** ROW[:2, None, None]),
        ("Greater", [X, ROW * 3], {"broadcast": 1, "axis": 1}, np.greater(X, ROW[:, None] * 3)),
        ("Gemm", [X[0], X[1], ROW], {"broadcast": 1}, X[0] @ X[1] + ROW),
        ("Relu", [X - 5], {"consumed_inputs": [0]}, np.maximum(X - 5, 0)),
        ("Reshape", [X], {"shape": [0, -1]}, X.reshape(2, 9)),
        ("Concat", [X, X], {}, np.concatenate([X, X], 1)),
        ("Pad", [X[0]], {"paddings": [0, 1, 0, 2]}, np.pad(X[0], [(0, 0), (1, 2)])),
        ("Upsample", [X[None]], {"height_scale": 2.0, "width_scale": 1.0}, X[None].repeat(2, 2)),
    ],
)
def test_the_first_opset(models, op, inputs, attributes, expected):
    models.expect(*models.node(op, inputs, opset=1, **attributes), [expected])
