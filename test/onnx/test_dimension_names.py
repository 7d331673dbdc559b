"""Inputs may give one name to dimensions that differ, as ONNX Runtime lets them."""

import itertools

import numpy as np
import pytest

import tiercel
from test.zoo import tiny

ATTENTION = """g (float[batch, 2, n, 4] q, float[batch, 2, n, 4] x, float[batch, 1, 1, n] mask)
        => (float[batch, 2, n, 4] y) {
    k = Transpose <perm = [0, 1, 3, 2]> (x)
    products = MatMul(q, k)
    scores = Add(products, mask)
    shares = Softmax(scores)
    y = MatMul(shares, x) }"""


@pytest.mark.parametrize("kind", ["float", "int64"])
def test_they_broadcast_from_a_tier_file_and_keep_their_names(models, tmp_path, kind):
    model = models.parse(f"""g ({kind}[batch, 2] a, {kind}[batch, 2] b) => (y, z) {{
        y = Add(a, b)
        z = Neg(a) }}""")
    tiercel.convert(model, tmp_path / "m.tier")
    loaded = tiercel.load(tmp_path / "m.tier")
    assert [value.shape for value in loaded.inputs] == [("batch", 2)] * 2
    rows = np.arange(6).reshape(3, 2).astype(loaded.inputs[0].dtype)
    for a, b in [(rows[:1], rows), (rows, rows[:1]), (rows, rows)]:
        found = loaded.run({"a": a, "b": b})
        assert (found["y"].tolist(), found["z"].tolist()) == ((a + b).tolist(), (-a).tolist())
    with pytest.raises(tiercel.InvalidArgumentError):
        loaded.run({"a": rows[:2], "b": rows})


def test_attention_is_fused_whichever_input_is_shared(models):
    model = models.parse(ATTENTION)
    session = models.load(model).session()
    for queries, keys, masks, width in itertools.product([1, 3], [1, 3], [1, 3], [1, 6]):
        feeds = {
            "q": models.floats(queries, 2, 5, 4),
            "x": models.floats(keys, 2, 6, 4),
            "mask": models.floats(masks, 1, 1, width),
        }
        models.compare(model, feeds)
        session.run(feeds)
        assert "Attention" in [step.op for step in session.steps]


def on_tokens(models, steps):
    """`steps` make `other` of `types`."""
    return models.parse(f"""g (int64[batch, n] ids, int64[batch, n] types) => (float[batch, n] y) {{
        zero = Constant <value_ints = [0]> ()
        {steps}
        sum = Add(ids, other)
        scores = Cast <to = 1> (sum)
        y = Softmax(scores) }}""")


def test_token_inputs_broadcast_either_way(models):
    model = on_tokens(models, "other = Neg(types)")
    shapes = [(3, 4), (1, 4), (3, 1), (1, 1)]
    for ids, types in itertools.product(shapes, shapes):
        feeds = {"ids": models.random.integers(5, size=ids)}
        models.compare(model, feeds | {"types": models.random.integers(5, size=types)})


@pytest.mark.parametrize(
    "steps",
    [
        "axis = Squeeze(zero) other = CumSum(types, axis)",
        "total = ReduceSum(types, zero) other = Add(types, total)",
        "sizes = Shape <end = 1> (types) other = Mul(types, sizes)",
        "sizes = Shape <end = 1> (types) more = Add(ids, sizes) other = Add(more, types)",
    ],
)
def test_an_input_whose_own_size_matters_is_never_enlarged(models, steps):
    model, ids = on_tokens(models, steps), models.random.integers(1, 5, size=(3, 4))
    models.compare(model, {"ids": ids, "types": ids[::-1]})
    with pytest.raises(tiercel.InvalidArgumentError, match="like dimension 0 of input"):
        models.run(model, {"ids": ids, "types": ids[:1]})


def test_an_input_is_not_enlarged_for_a_namesake_that_one_of_its_uses_never_meets(models):
    model = models.parse("""g (int64[batch, n] a, int64[batch, n] b, int64[batch, n] c) => (y, z) {
        first = Add(a, b)
        scores = Cast <to = 1> (first)
        y = Softmax(scores)
        second = Add(b, c)
        z = ReduceSum(second) }""")
    rows = models.random.integers(1, 5, size=(3, 4))
    models.compare(model, {"a": rows[:1], "b": rows, "c": rows[:1]})
    with pytest.raises(tiercel.InvalidArgumentError, match="like dimension 0 of input"):
        models.run(model, {"a": rows, "b": rows[:1], "c": rows[:1]})


def test_an_encoder_takes_one_row_of_types_or_of_its_mask_for_a_batch(models):
    model, feeds = tiny.bert()
    for name in ("token_type_ids", "attention_mask"):
        models.compare(model, feeds | {name: feeds[name][-1:]}, atol=1e-4)
