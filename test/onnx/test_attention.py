"""Which keys each query sees, in every form of attention."""

import numpy as np
import pytest

import tiercel

DEPTH = 16
# With these as values and no scores, a result shows the weight of each key.
KEYS = np.eye(DEPTH, dtype=np.float32)
GROUP_QUERY = "com.microsoft.GroupQueryAttention"


def zeros(*shape):
    return np.zeros((*shape, DEPTH), np.float32)


def evenly_over(*spans):
    """The results of queries that see these ranges of keys."""
    return np.stack([KEYS[list(span)].sum(0) / np.float32(max(len(span), 1)) for span in spans])


@pytest.mark.parametrize(
    ("attributes", "long_row", "short_row"),
    [
        ({"is_causal": 1}, [range(3), range(4)], [range(0), range(1)]),
        ({"is_causal": 1, "softcap": 2.0}, [range(3), range(4)], [range(0), range(1)]),
        ({"is_causal": 1, "left_window_size": 1}, [range(1, 3), range(2, 4)], [range(0), range(1)]),
        ({"right_window_size": 0}, [range(3), range(4)], [range(0), range(1)]),
        ({"left_window_size": 0}, [range(2, 4), range(3, 4)], [range(1), range(1)]),
        ({"left_window_size": 2**63 - 1}, [range(4), range(4)], [range(1), range(1)]),
    ],
)
def test_queries_are_the_last_keys_in_use_of_a_static_cache(
    models, attributes, long_row, short_row
):
    values = np.broadcast_to(KEYS[:6], (2, 1, 6, DEPTH))
    inputs = [zeros(2, 1, 2), zeros(2, 1, 6), values, None, None, None, np.int64([4, 1])]
    expected = np.stack([evenly_over(*long_row), evenly_over(*short_row)])[:, None]
    models.expect(*models.node("Attention", inputs, opset=25, fed=7, **attributes), [expected])


@pytest.mark.parametrize("softcap", [0.0, 3.0])
@pytest.mark.parametrize("mask_type", [bool, np.float32])
@pytest.mark.parametrize("is_causal", [0, 1])
def test_a_query_that_sees_no_key_gives_zeros(models, softcap, mask_type, is_causal):
    # A row that is padded on the left.
    mask = np.array([[not is_causal, 0, 0], [0, 0, 0], [0, 1, 1]], bool)
    mask = mask if mask_type is bool else np.where(mask, 0, -np.inf).astype(mask_type)
    inputs = [zeros(1, 1, 3), zeros(1, 1, 3), KEYS[None, None, :3], mask]
    attributes = {"softcap": softcap, "is_causal": is_causal, "qk_matmul_output_mode": 3}
    node = models.node(
        "Attention", inputs, opset=23, fed=4, outputs=["y", "", "", "w"], **attributes
    )
    expected = evenly_over(range(1 - is_causal), range(0), range(1, 3))[None, None]
    models.expect(*node, [expected, expected[..., :3]])


def test_nan_in_a_visible_key_is_not_hidden(models):
    inputs = [zeros(1, 1, 1), zeros(1, 1, 2) * np.nan, zeros(1, 1, 2), np.array([[True, False]])]
    for softcap in (0.0, 3.0):
        node = models.node("Attention", inputs, opset=23, fed=4, softcap=softcap)
        models.expect(*node, [zeros(1, 1, 1) * np.nan])


@pytest.mark.parametrize(
    ("queries", "past", "new", "seen"),
    [(1, 0, 5, [5]), (2, 0, 5, [4, 5]), (1, 2, 3, [5]), (2, 2, 2, [3, 4]), (3, 0, 2, [1, 2, 2])],
)
def test_the_last_unidirectional_query_sees_every_key(models, queries, past, new, seen):
    inputs = [zeros(1, queries), zeros(1, new), KEYS[None, past : past + new], None, None, None]
    if past:
        inputs += [zeros(1, 1, past), KEYS[None, None, :past]]
    op = "com.microsoft.MultiHeadAttention"
    node = models.node(op, inputs, fed=8, num_heads=1, unidirectional=1)
    models.expect(*node, [evenly_over(*map(range, seen))[None]])


def group_query_inputs(models, queries, new, past, ends, total):
    batch, f = len(ends), models.floats
    inputs = [f(batch, queries, 64), f(batch, new, 32), f(batch, new, 32)]
    inputs += [f(batch, 2, past, 16), f(batch, 2, past, 16)]
    return [*inputs, np.int32(ends) - 1, np.int32(total), f(12, 8), f(12, 8)]


@pytest.mark.parametrize("do_rotary", [0, 1])
@pytest.mark.parametrize(
    ("queries", "new", "past", "ends", "total"),
    [
        (4, 0, 4, [4], 4),
        (1, 0, 5, [5, 5], 5),
        (2, 0, 7, [4], 4),
        (1, 0, 7, [3, 5], 5),
        (1, 1, 7, [3, 5], 5),
        (3, 3, 0, [2, 3], 3),
        (2, 2, 7, [5], 5),
    ],
)
def test_group_query_caches(models, queries, new, past, ends, total, do_rotary):
    """With no new keys, a layer attends to another layer's cache and leaves it as it is."""
    inputs = group_query_inputs(models, queries, new, past, ends, total)
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": do_rotary}
    model, feeds = models.node(GROUP_QUERY, inputs, fed=7, outputs=3, **attributes)
    if new == queries and max(ends) > min(ends) < queries:
        del model.graph.output[1:]  # What the padding leaves in the cache is unspecified.
    models.compare(model, feeds)
    for value in model.graph.input[:5]:
        axis = 2 if value.name in ("x3", "x4") else 1
        value.type.tensor_type.shape.dim[axis].dim_param = f"{value.name}_length"
    models.compare(model, feeds)


@pytest.mark.parametrize("past", [0, 2])
def test_group_query_positions(models, past):
    inputs = [*group_query_inputs(models, 3, 3, past, [past + 3], past + 3), np.int64([[4, 1, 7]])]
    models.check(GROUP_QUERY, inputs, fed=10, outputs=3, num_heads=4, kv_num_heads=2, do_rotary=1)


@pytest.mark.parametrize("fed", [5, 7])
@pytest.mark.parametrize(
    ("new", "ends", "total", "message"),
    [
        (1, [3], 6, "expected a total_sequence_length within"),
        (0, [3], 3, "expected a total_sequence_length within"),
        (1, [3, 4], 3, "expected seqlens_k in"),
        (1, [0], 3, "expected seqlens_k in"),
    ],
)
def test_lengths_that_the_cache_cannot_hold(models, fed, new, ends, total, message):
    inputs = group_query_inputs(models, 1, new, 2, ends, total)
    node = models.node(GROUP_QUERY, inputs, fed=fed, outputs=3, num_heads=4, kv_num_heads=2)
    with pytest.raises(tiercel.Error, match=f"subject.*{message}"):
        models.run(*node)


@pytest.mark.parametrize("shape", [(2, 3, 16), (2, 2, 3, 8)])
@pytest.mark.parametrize("table_width", [2, 4])
@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotating_part_of_each_head(models, shape, table_width, interleaved):
    tables = [models.floats(6, table_width), models.floats(6, table_width)]
    inputs = [models.floats(*shape), [[0, 1, 2], [5, 3, 1]], *tables]
    attributes = {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": interleaved}
    models.check("com.microsoft.RotaryEmbedding", inputs, **attributes)


@pytest.mark.parametrize(("queries", "past", "ends"), [(3, 0, [3, 3]), (1, 6, [4, 7]), (2, 3, [5])])
@pytest.mark.parametrize(
    "attributes", [{}, {"local_window_size": 2}, {"softcap": 1.5}, {"causal": 0}]
)
@pytest.mark.parametrize("learned", [True, False])
def test_group_query_sinks(models, queries, past, ends, attributes, learned):
    inputs = group_query_inputs(models, queries, queries, past, ends, max(ends))
    inputs += [None, None, models.floats(4)] if learned else []
    heads = {"num_heads": 4, "kv_num_heads": 2, "smooth_softmax": int(not learned)}
    models.check(GROUP_QUERY, inputs, fed=7, outputs=3, **heads, **attributes)


def test_group_query_norms(models):
    """ONNX Runtime has them only on GPUs, so it is given queries and keys that are normalized."""
    inputs = group_query_inputs(models, 2, 2, 3, [5], 5)
    size = inputs[3].shape[3]
    scales = [models.floats(size), models.floats(size)]
    attributes = {"fed": 7, "outputs": 3, "num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    normalized = list(inputs)
    for i, epsilon in enumerate([0.5, 0.25]):
        x = inputs[i].reshape(1, 2, -1, size)
        y = x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(epsilon)) * scales[i]
        normalized[i] = y.reshape(inputs[i].shape)
    plain = models.node(GROUP_QUERY, normalized, **attributes)
    models.compare(*plain)
    attributes |= {"qk_norm_epsilon": 0.5, "k_norm_epsilon": 0.25}
    fused = models.node(GROUP_QUERY, inputs + [None] * 5 + scales, **attributes)
    models.expect(*fused, models.run(*plain))


@pytest.mark.parametrize("capacity", [3, 4, 6])
@pytest.mark.parametrize(("batch", "steps"), [(1, [2, 1, 1, 1, 4, 1, 7, 1]), (2, [8, 1, 1, 1, 1])])
def test_a_sliding_cache(models, capacity, batch, steps):
    """Each step reads the cache that Tiercel left, as does ONNX Runtime's."""
    window, total = 3, 0
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "local_window_size": window}
    tables = [models.floats(20, 8), models.floats(20, 8)]
    cache = [np.zeros((batch, 2, capacity, 16), np.float32)] * 2
    whole = [np.zeros((batch, 2, 0, 16), np.float32)] * 2
    for step in steps:
        total += step
        new = [models.floats(batch, step, heads * 16) for heads in (4, 2, 2)]
        rest = [np.int32([total - 1] * batch), np.int32(total), *tables]
        model, feeds = models.node(
            GROUP_QUERY, new + cache + rest, fed=7, outputs=3, sliding_window_cache=1, **attributes
        )
        y, *cache = models.run(model, feeds)
        unbounded = models.node(GROUP_QUERY, new + whole + rest, fed=7, outputs=3, **attributes)
        expected, *whole = models.run(*unbounded)
        np.testing.assert_allclose(y, expected, rtol=1e-4, atol=1e-5)
        del model.graph.output[1:]  # The rows past the latest position are unspecified.
        models.compare(model, feeds)


@pytest.mark.parametrize(("layout", "sections"), [(0, [1, 3, 2]), (1, [3, 2, 1]), (1, [6, 0, 0])])
@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotating_by_three_positions(models, layout, sections, interleaved):
    positions = models.random.integers(0, 9, (3, 2, 4))
    inputs = [models.floats(2, 4, 32), positions, models.floats(9, 6), models.floats(9, 6)]
    attributes = {"num_heads": 2, "rotary_embedding_dim": 12, "interleaved": interleaved}
    op = "com.microsoft.MRotaryEmbedding"
    models.check(op, inputs, fed=2, mrope_section=sections, mrope_layout=layout, **attributes)


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("heads", [(2, 2, 2), (4, 2, 2), (2, 4, 4), (2, 2, 4)])
def test_onnx_runtimes_linear_attention(models, rule, heads):
    queries, keys, values = heads
    inputs = [
        models.floats(2, 5, queries * 4),
        models.floats(2, 5, keys * 4) / 3,
        models.floats(2, 5, values * 3),
        models.floats(2, values, 4, 3),
        -abs(models.floats(2, 5, values)) if "gated" in rule else None,
        abs(models.floats(2, 5, values)) / 3 if "delta" in rule else None,
    ]
    attributes = {"q_num_heads": queries, "kv_num_heads": values, "update_rule": rule}
    models.check("com.microsoft.LinearAttention", inputs, fed=6, outputs=2, **attributes)
