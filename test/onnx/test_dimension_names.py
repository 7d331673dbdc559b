"""Inputs may give one name to dimensions that differ, as ONNX Runtime lets them."""

import itertools

import numpy as np
import pytest

import tiercel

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


def test_a_model_that_attends_to_tokens_holds_them_to_their_names(models):
    model = models.parse("""g (int64[batch, n] ids, int64[batch, n] types) => (float[batch, n] y) {
        sum = Add(ids, types)
        scores = Cast <to = 1> (sum)
        y = Softmax(scores) }""")
    ids = np.ones((3, 4), np.int64)
    with pytest.raises(tiercel.InvalidArgumentError, match="like dimension 0 of input 'ids'"):
        models.run(model, {"ids": ids, "types": ids[:1]})
