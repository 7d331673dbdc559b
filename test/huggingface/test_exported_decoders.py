"""A folder's ONNX export of a decoder gets a paged cache. test/models has real exports."""

import json

import numpy as np
import onnx
import pytest

import tiercel
from test.zoo import tiny
from test.zoo.packed import PackedDecoder, expect_logits_of_export

CONTEXT = 200
# Opset 23's operator, in one layer with no rotation. A case gives `x`, `mask` and `kept`.
MODEL = """<ir_version: 10, opset_import: ["": 23]>
g (int64[batch, n] input_ids, int64[batch, n] position_ids, int64[batch, all] attention_mask,
   float[batch, 2, past, 16] keys, float[batch, 2, past, 16] values) => (logits, kept, new_values)
   <int64 zero = {{0}}, int64 one = {{1}}, int64[1] first = {{0}}, int64[1] second = {{1}},
    int64[1] third = {{2}}, int64[1] four = {{4}}, int64[1] back = {{-4}},
    int64[1] end = {{999}}, int64 ninety = {{90}}> {{
    words = Gather(table, input_ids)
    places = Gather(table, position_ids)
    embedded = Add(words, places)
    cached = Shape <start = 2, end = 3> (keys)
    added = Shape <start = 1> (input_ids)
    total = Add(cached, added)
    start = Squeeze(cached)
    stop = Squeeze(total)
    key = Range(zero, stop, one)
    queries = Range(start, stop, one)
    query = Unsqueeze(queries, second)
    distance = Sub(query, key)
    causal = LessOrEqual(key, query)
    {x}
    {mask}
    q = MatMul(x, wq)
    k = MatMul(x, wk)
    v = MatMul(x, wv)
    mixed, new_keys, new_values = Attention <q_num_heads = 4, kv_num_heads = 2> (
        q, k, v, mask, keys, values)
    {kept}
    y = Add(mixed, x)
    logits = MatMul(y, head) }}"""
USUAL = {
    "x": "x = Identity(embedded)",
    "mask": "mask = Identity(causal)",
    "kept": "kept = Identity(new_keys)",
}
HOLE = "hole = And(a, b) mask = Xor(causal, hole)"
FLAGS = ", ".join(str(int(row == 90)) for row in range(CONTEXT))
ROWS = f"rows = Constant <value = bool[{CONTEXT}] {{{FLAGS}}}> ()"
BATCH = "a = Shape <end = 1> (input_ids)"
SHAPES = {"table": (CONTEXT, 64), "wq": (64, 64), "wk": (64, 32), "wv": (64, 32), "head": (64, 50)}


def one_layer(**parts):
    model = onnx.parser.parse_model(MODEL.format(**USUAL | parts))
    random = np.random.default_rng(0)
    for name, shape in SHAPES.items():
        values = random.uniform(-0.4, 0.4, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def in_folder(model, folder):
    config = {"model_type": "other", "architectures": ["OtherForCausalLM"]}
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": CONTEXT}))
    onnx.save(model, folder / "model.onnx")
    return folder


@pytest.mark.parametrize(
    "mask",
    [
        USUAL["mask"],
        "near = Less(distance, four) mask = And(causal, near)",
        "real = Cast <to = 9> (attention_mask) axes = Concat <axis = 0> (second, third) "
        "raised = Unsqueeze(real, axes) mask = And(causal, raised)",
    ],
)
def test_the_attention_operator(tmp_path, mask):
    expect_logits_of_export(in_folder(one_layer(mask=mask), tmp_path))


def test_positions_that_count_on_from_the_cache(tmp_path):
    model = one_layer(x="angles = Cast <to = 1> (query) waves = Sin(angles) x = Add(words, waves)")
    del model.graph.input[1], model.graph.node[1:3]
    expect_logits_of_export(in_folder(model, tmp_path))


def test_attention_in_separate_steps(tmp_path):
    model, _ = tiny.decoder()
    [last] = [node for node in model.graph.node if node.output[0] == model.graph.output[0].name]
    last.output[0] = model.graph.output[0].name = "logits"
    expect_logits_of_export(in_folder(model, tmp_path))


def test_only_the_wanted_rows_reach_the_last_layer(tmp_path):
    decoder = PackedDecoder(tiercel.load(in_folder(one_layer(), tmp_path)), pages=2)
    decoder.step({"a": range(9), "b": range(5)})
    [*_, head] = [step for step in decoder.session.steps if step.op == "MatMul"]
    assert np.prod(head.shape) == 2 * 50


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"mask": "mask = Less(key, end)"}, "causal"),
        ({"mask": "a = Div(key, four) b = Div(query, four) mask = Equal(a, b)"}, "causal"),
        ({"mask": "a = Equal(query, ninety) b = Equal(key, one) " + HOLE}, "causal"),
        ({"mask": f"{ROWS} a = Gather(rows, query) b = Equal(key, one) {HOLE}"}, "causal"),
        ({"x": f"{BATCH} b = Cast <to = 1> (a) x = Mul(embedded, b)"}, "affect another"),
        ({"mask": "mask = Cast <to = 1> (distance)"}, "only shows or hides"),
        ({"mask": "a = ReduceMax(input_ids) mask = Less(distance, a)"}, "only on lengths"),
        ({"kept": "kept = Slice(new_keys, back, end, third)"}, "grows by the new tokens"),
        ({"x": "a = ReduceMax(embedded, first) x = Sub(embedded, a)"}, "affect another"),
        ({"x": "x = Softmax <axis = 0> (embedded)"}, "affect another"),
        ({"x": "a = Gather(table, queries) x = Add(words, a)"}, "input 'keys' is needed"),
        ({"x": "a = Gather(table, total) x = Add(words, a)"}, "input 'keys' is needed"),
    ],
)
def test_an_export_with_no_paged_form_stays_as_it_is_and_says_why(tmp_path, parts, words):
    model = tiercel.load(in_folder(one_layer(**parts), tmp_path))
    assert words in model.metadata["why_not_paged"]
    assert model.inputs == tiercel.load(tmp_path / "model.onnx").inputs
