"""Encoders that compute only their real tokens. test/models asks the same of real exports."""

import pickle
from collections import Counter

import numpy as np
import onnx
import pytest

import tiercel
from test.zoo import tiny


def drawn_masks(seed):
    """Padding on the right, on the left and in holes, with rows that are full and nearly empty."""
    random = np.random.default_rng(seed)
    for batch, length in [(1, 1), (1, 9), (3, 1), (4, 32), (32, 32), (23, 50)]:
        right = np.arange(length) < random.integers(1, length + 1, (batch, 1))
        yield from (right, right[:, ::-1], random.permuted(right, axis=1), np.ones_like(right))


def bert_inputs(is_real):
    ids = np.random.default_rng(0).integers(0, 50, (2, *is_real.shape))
    return {"input_ids": ids[0], "token_type_ids": ids[1], "attention_mask": is_real.astype(int)}


def biased_inputs(is_real, fill=-np.inf):
    x = np.random.default_rng(0).standard_normal((*is_real.shape, 32), np.float32)
    return {"x": x, "bias": np.where(is_real, 0, fill).astype(np.float32)}


def expect_real_positions(found, expected, is_real):
    np.testing.assert_allclose(found[is_real], expected[is_real], rtol=1e-4, atol=1e-5)
    assert not found[~is_real].any()


@pytest.mark.parametrize("seed", range(3))
def test_real_positions_agree_and_padded_ones_are_zero(models, seed):
    model, _ = tiny.bert()
    padded, packed = models.load(model), models.load(model, skip_padding=True)
    assert (packed.inputs, packed.outputs) == (padded.inputs, padded.outputs)
    for is_real in drawn_masks(seed):
        hidden, pooled = packed.run(bert_inputs(is_real)).values()
        expected_hidden, expected_pooled = padded.run(bert_inputs(is_real)).values()
        expect_real_positions(hidden, expected_hidden, is_real)
        first = is_real[:, 0]
        np.testing.assert_allclose(pooled[first], expected_pooled[first], rtol=1e-4, atol=1e-5)


def test_layers_work_on_the_real_tokens_alone(models):
    model = models.load(tiny.bert()[0], skip_padding=True)
    steps = model.profile(bert_inputs(np.arange(40) < np.array([[3], [20], [9], [8]])))
    counts = Counter(step.op for step in steps)
    assert (counts["Attention"], counts["PackedAttention"]) == (0, tiny.LAYERS)
    rows = [np.prod(step.shape[:-1]) for step in steps if step.op == "MatMul"]
    assert sorted(rows) == [4] + [40] * 4 * tiny.LAYERS


@pytest.mark.parametrize("shape", [(3, 5), (0, 5), (3, 0)])
def test_batch_with_no_real_token(models, shape):
    model = models.load(tiny.biased_encoder(lambda n, x: x), skip_padding=True)
    (found,) = model.run(biased_inputs(np.zeros(shape, bool))).values()
    np.testing.assert_array_equal(found, np.zeros((*shape, 32)))


def through_a_matrix(n, x):
    y = n("Gemm", n("Reshape", x, [-1, 32]), n.weights(32, 32), n.weights(32))
    return n("Reshape", n("Tanh", y), n("Shape", x))


def swapped_halves(n, x):
    return n("Concat", n("Slice", x, [16], [32], [-1]), n("Slice", x, [0], [16], [2]), axis=-1)


TOKENWISE = {
    # The optimizer moves this one before the first attention's queries.
    "reversed": lambda n, x: n("Slice", x, [-1], [-(2**62)], [1], [-1]),
    "flattened": through_a_matrix,
    "halves": swapped_halves,
    "shuffled": lambda n, x: n("Gather", x, [i * 5 % 32 for i in range(32)], axis=2),
    "positions": lambda n, x: n(
        "Mul", x, n("Slice", n.weights(50, 32), [0], n.sizes(n.size(x, 1)))
    ),
    "sequences": lambda n, x: n("Add", x, n("ReduceMax", "x", axes=[1])),
    "reduced": lambda n, x: n("Sub", n("Softmax", x), n("ReduceMax", x, axes=[-1])),
}
MIXING = {
    "mean": lambda n, x: n("Sub", x, n("ReduceMean", x, axes=[1])),
    "softmax": lambda n, x: n("Softmax", x, axis=1),
    "reversed": lambda n, x: n("Add", x, n("Slice", x, [-1], [-(2**62)], [1], [-1])),
    "shifted": lambda n, x: n("Pad", x, [0, 1, 0, 0, -1, 0]),
    "batch": lambda n, x: n("Mul", x, n("ReduceMax", x, axes=[0])),
    "transposed": lambda n, x: n("Add", x, n("Transpose", x, perm=[0, 2, 1])),
}


@pytest.mark.parametrize("shape", [("batch", "length"), (32, 32), (1, 9)])
@pytest.mark.parametrize("name", TOKENWISE)
def test_steps_that_treat_each_token_alone(models, name, shape):
    model = tiny.biased_encoder(TOKENWISE[name], shape)
    padded, packed = models.load(model), models.load(model, skip_padding=True)
    for is_real in drawn_masks(0):
        if isinstance(shape[0], str) or is_real.shape == shape:
            inputs = biased_inputs(is_real, fill=-1e4)
            (found,), (expected,) = packed.run(inputs).values(), padded.run(inputs).values()
            expect_real_positions(found, expected, is_real)


@pytest.mark.parametrize("name", MIXING)
def test_step_that_reads_the_padding_is_refused(models, name):
    with pytest.raises(tiercel.UnsupportedError, match="looks across positions"):
        models.load(tiny.biased_encoder(MIXING[name], (32, 32)), skip_padding=True)


def test_queries_of_another_sequence_are_refused(models):
    with pytest.raises(tiercel.UnsupportedError, match="from different inputs"):
        models.load(tiny.cross_attention(), skip_padding=True)


def pooled_bert(pool):
    """With one more output, of the hidden states `x` and the mask `real` [batch, length, 1]."""
    model, _ = tiny.bert()
    text = f"""g () => () {{
        last = Constant<value_ints = [2]>()
        tokens = Constant<value_ints = [1]>()
        low = Constant<value_float = -1e9>()
        x = Identity({model.graph.output[0].name})
        raised = Unsqueeze(attention_mask, last)
        real = Cast<to = 1>(raised)
        {pool}
    }}"""
    model.graph.node.extend(onnx.parser.parse_graph(text).node)
    del model.graph.output[:]
    model.graph.output.append(onnx.ValueInfoProto(name="y"))
    return model


@pytest.mark.parametrize(
    "pool",
    [
        "kept = Mul(x, real) y = ReduceSum(kept, tokens)",
        "first = Constant<value_int = 0>() y = Gather<axis = 1>(x, first)",
        "at = ArgMax<axis = 1>(attention_mask) y = GatherND<batch_dims = 1>(x, at)",
    ],
)
def test_pooling_agrees(models, pool):
    model = pooled_bert(pool)
    inputs = bert_inputs(np.arange(20) < np.array([[3], [20], [9]]))
    found = models.load(model, skip_padding=True).run(inputs)["y"]
    np.testing.assert_allclose(found, models.load(model).run(inputs)["y"], rtol=1e-4, atol=1e-5)


def test_masked_maximum_is_refused_since_zeros_could_win_it(models):
    pool = "is = Cast<to = 9>(real) kept = Where(is, x, low) y = ReduceMax<axes = [1]>(kept)"
    with pytest.raises(tiercel.UnsupportedError, match="looks across positions"):
        models.load(pooled_bert(pool), skip_padding=True)


@pytest.mark.parametrize("fill", [-3, 1, np.nan])
def test_mask_that_weighs_tokens_is_an_error(models, fill):
    model = models.load(tiny.biased_encoder(lambda n, x: x), skip_padding=True)
    with pytest.raises(tiercel.InvalidArgumentError, match="may only keep or hide"):
        model.run(biased_inputs(np.array([[True, False]]), fill))


@pytest.mark.parametrize("name", ["resnet", "vit", "decoder"])
def test_model_with_no_padding_is_refused(models, name):
    with pytest.raises(tiercel.UnsupportedError, match="mask of padding, found none"):
        models.load(getattr(tiny, name)()[0], skip_padding=True)


def test_option_is_kept_in_a_file_and_needs_the_source(tmp_path):
    model, feeds = tiny.bert()
    source, target = tmp_path / "m.onnx", tmp_path / "m.tier"
    onnx.save(model, source)
    tiercel.convert(source, target, skip_padding=True)
    copied = pickle.loads(pickle.dumps(tiercel.load(source, skip_padding=True, copy_file=True)))
    for loaded in (tiercel.load(target), copied):
        hidden, _ = loaded.run(feeds).values()
        np.testing.assert_array_equal(hidden.any(-1), feeds["attention_mask"])
    for converted in (target, target.read_bytes()):
        with pytest.raises(tiercel.InvalidArgumentError, match="needs its source"):
            tiercel.load(converted, skip_padding=True)
    with pytest.raises(tiercel.InvalidArgumentError, match="needs the optimizer"):
        tiercel.load(source, skip_padding=True, optimize=False)
