"""Reading Hugging Face folders. test/models compares each family with transformers."""

import json

import numpy as np
import onnx
import pytest

import tiercel
from test.zoo.llama_folder import TINY, safetensors, weights_for, write
from test.zoo.packed import PackedDecoder

WEIGHTS = weights_for(TINY)
TABLE = WEIGHTS["model.embed_tokens.weight"]
NORM = "model.norm.weight"


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "model", TINY)


def logits_of(source):
    return PackedDecoder(tiercel.load(source), pages=1).step({"a": range(40)}, all_rows=True)


def test_shards_and_wider_types_give_the_same_model(folder):
    expected = logits_of(folder)
    (folder / "model.safetensors").unlink()
    places = {name: f"{index % 2}.safetensors" for index, name in enumerate(WEIGHTS)}
    for shard, dtype in [("0.safetensors", np.float32), ("1.safetensors", np.float64)]:
        part = {name: x.astype(dtype) for name, x in WEIGHTS.items() if places[name] == shard}
        (folder / shard).write_bytes(safetensors(part))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    np.testing.assert_array_equal(logits_of(folder), expected)
    (folder / "1.safetensors").unlink()
    with pytest.raises(tiercel.FileError, match=r"1\.safetensors"):
        tiercel.load(folder)


def test_settings_with_a_byte_order_mark_and_windows_line_ends(folder):
    expected = logits_of(folder)
    text = json.dumps(TINY, indent=2).replace("\n", "\r\n")
    (folder / "config.json").write_bytes(text.encode("utf-8-sig"))
    np.testing.assert_array_equal(logits_of(folder), expected)


@pytest.mark.parametrize("copy", [{}, {"lm_head.weight": TABLE}])
def test_tied_table_is_stored_once_and_weights_in_their_own_type(folder, copy):
    tiercel.convert(write(folder, TINY, WEIGHTS | copy), folder / "m.tier")
    stored = sum(x.nbytes for x in WEIGHTS.values())
    assert stored < (folder / "m.tier").stat().st_size < stored + TABLE.nbytes / 2


def test_tied_table_is_quantized_once_to_8_bits(folder):
    config = TINY | {"vocab_size": 8192}
    tiercel.quantize(write(folder, config), folder / "m.tier", method="int4")
    assert 8192 * 64 < (folder / "m.tier").stat().st_size < 1.3 * 8192 * 64
    found, expected = logits_of(folder / "m.tier"), logits_of(folder)
    assert np.linalg.norm(found - expected) < 0.3 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("maker", "takers"),
    [
        ("input_layernorm", ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
        ("post_attention_layernorm", ["mlp.gate_proj", "mlp.up_proj"]),
        ("mlp.up_proj", ["mlp.down_proj"]),
    ],
)
def test_outlier_channels_cost_4_bits_no_accuracy(folder, maker, takers):
    def error(weights):
        tiercel.quantize(write(folder, TINY, weights), folder / "m.tier", method="int4")
        return np.linalg.norm(logits_of(folder / "m.tier") - logits_of(folder))

    # The same function, in which every fourth channel is large and meets small weights.
    uneven = {name: x.copy() for name, x in WEIGHTS.items()}
    for layer in range(TINY["num_hidden_layers"]):
        uneven[f"model.layers.{layer}.{maker}.weight"][::4] *= 8
        for taker in takers:
            uneven[f"model.layers.{layer}.{taker}.weight"][:, ::4] /= 8
    assert error(uneven) < 1.15 * error(WEIGHTS)


@pytest.mark.parametrize("method", ["dynamic-int8", "int4"])
def test_tied_table_stays_in_float_under_either_name(folder, method):
    for pattern in ["*embed*", "lm_head"]:
        report = tiercel.quantize(folder, folder / "m.tier", method=method, float_nodes=[pattern])
        assert [step.name for step in report.steps if "asked" in (step.reason or "")] == ["lm_head"]


@pytest.mark.parametrize("method", ["dynamic-int8", "int4"])
def test_budget_is_held_on_synthetic_packed_rows(folder, method):
    def quantized(max_error):
        report = tiercel.quantize(folder, folder / "m.tier", method=method, max_error=max_error)
        return sum(not step.reason for step in report.steps)

    tight = {"dynamic-int8": 0.01, "int4": 0.08}[method]
    assert 0 < quantized(tight) < quantized(0.9) == quantized(np.inf)


def test_weights_that_are_stored_in_16_bits_include_long_vectors(folder):
    config = TINY | {"hidden_size": 1088, "num_attention_heads": 34, "num_hidden_layers": 1}
    weights = weights_for(config)
    found = logits_of(write(folder, config, weights))
    # One bit more in each tensor keeps it in float32.
    wide = {name: np.nextafter(x.astype(np.float32), np.float32(9)) for name, x in weights.items()}
    expected = logits_of(write(folder, config, wide))
    assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"model_type": "mamba"}, tiercel.UnsupportedError, "'mamba' is not supported.*llama"),
        ({"architectures": ["LlamaForQuestionAnswering"]}, tiercel.UnsupportedError, "Answering"),
        ({"quantization_config": {}}, tiercel.UnsupportedError, "quantization_config"),
        ({"rope_scaling": {"type": "spiral"}}, tiercel.UnsupportedError, "'spiral'"),
        ({"is_causal": False}, tiercel.UnsupportedError, "'is_causal' is false"),
        ({"hidden_act": "mish"}, tiercel.UnsupportedError, "'hidden_act'.*'mish'"),
        ({"num_hidden_layers": 1}, tiercel.UnsupportedError, "model.layers.1.* has no place"),
        ({"num_hidden_layers": 3}, tiercel.InvalidModelError, "lack.*model.layers.2"),
        ({"tie_word_embeddings": False}, tiercel.InvalidModelError, "lack.*lm_head"),
        ({"hidden_size": "64"}, tiercel.InvalidModelError, "'hidden_size', found \"64\""),
        ({"num_attention_heads": 0}, tiercel.InvalidModelError, "'num_attention_heads'"),
        ({"num_key_value_heads": 3}, tiercel.InvalidModelError, "3 key heads"),
        ({"vocab_size": 1 << 24}, tiercel.InvalidModelError, r"found \[512, 64\]"),
    ],
)
def test_wrong_setting_is_named(folder, change, error, words):
    with pytest.raises(error, match=words):
        tiercel.load(write(folder, TINY | change, WEIGHTS))


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("config.json", b'{"model_type": "llama",}', "config.json: .*byte 24"),
        ("config.json", b"[" * 200_000 + b"]" * 200_000, "config.json: expected a JSON object"),
        ("model.safetensors", b"", "an empty file"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("model.safetensors", safetensors(WEIGHTS)[:100], "cut short"),
        ("model.safetensors", safetensors(WEIGHTS)[:-1], "cut short"),
        ("model.safetensors", safetensors(WEIGHTS).replace(b"F16", b"F32"), "do not make F32"),
        ("model.safetensors", safetensors(WEIGHTS | {NORM: np.zeros(64, np.int8)}), "found I8"),
    ],
    ids=range(8),
)
def test_damaged_file_is_named(folder, name, contents, words):
    (folder / name).write_bytes(contents)
    with pytest.raises((tiercel.InvalidModelError, tiercel.UnsupportedError), match=words):
        tiercel.load(folder)


def test_shard_outside_the_folder_is_refused(folder):
    (folder / "model.safetensors").rename(folder.parent / "outside")
    index = {"weight_map": dict.fromkeys(WEIGHTS, "../outside")}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(tiercel.InvalidModelError, match="same folder"):
        tiercel.load(folder)


@pytest.mark.parametrize("place", ["model.onnx", "onnx/model.onnx", "onnx/encoder.onnx"])
def test_onnx_export_serves_where_the_weights_cannot(folder, place):
    (folder / "onnx").mkdir()
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), folder / place)
    assert tiercel.load(folder).outputs[0].name == "logits"
    write(folder, TINY | {"model_type": "mamba"})
    assert tiercel.load(folder).outputs[0].name == "y"
    (write(folder, TINY) / "model.safetensors").unlink()
    assert tiercel.load(folder).outputs[0].name == "y"
    (folder / place).unlink()
    with pytest.raises(tiercel.UnsupportedError, match=r"expected model\.safetensors"):
        tiercel.load(folder)
