"""Hugging Face folders against the classes of transformers."""

import json

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

import tiercel
from test.zoo.packed import PackedDecoder, encode

VOCABULARY = 96
TINY = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "pad_token_id": 1,
    "bos_token_id": 0,
    "eos_token_id": 2,
}
TRAINED = {"original_max_position_embeddings": 128}
SHORT_AND_LONG = {"short_factor": [1, 1.1, 1.5, 2, 3, 4], "long_factor": [9] * 6}
EXPERTS = {"num_local_experts": 5, "num_experts_per_tok": 2}
GEMMA = {"head_dim": 32, "sliding_window": 20, "query_pre_attn_scalar": 24}


def rope(kind, **settings):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 500.0, **settings}}


DECODERS = {
    "llama": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "llama-tied": ("llama", {"tie_word_embeddings": True, "head_dim": 8}),
    "llama-linear": ("llama", rope("linear", factor=4.0)),
    "llama-dynamic": ("llama", rope("dynamic", factor=4.0)),
    "llama-3": (
        "llama",
        rope("llama3", factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, **TRAINED),
    ),
    "mistral": ("mistral", {"sliding_window": 30}),
    "qwen2": ("qwen2", {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}),
    "qwen2-yarn": ("qwen2", rope("yarn", factor=4.0, **TRAINED)),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "gemma2": ("gemma2", GEMMA | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}),
    "gemma3": (
        "gemma3_text",
        GEMMA
        | {
            "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
            "rope_parameters": {
                "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 900.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
            },
        },
    ),
    "phi3": ("phi3", {"sliding_window": 40}),
    "phi3-longrope": (
        "phi3",
        TRAINED | rope("longrope", partial_rotary_factor=0.75, **SHORT_AND_LONG),
    ),
    "mixtral": ("mixtral", EXPERTS),
    "qwen3-moe": ("qwen3_moe", EXPERTS | {"moe_intermediate_size": 32, "mlp_only_layers": [1]}),
}

# As versions of transformers before 5 wrote them, and as most published folders have them.
OLDER_SETTINGS = {
    "llama-3": {"rope_theta": 500.0, "rope_scaling": DECODERS["llama-3"][1]["rope_parameters"]},
    "qwen2": {"rope_theta": 1e4, "rope_scaling": None},
    "qwen2-yarn": {"rope_theta": 500.0, "rope_scaling": {"type": "yarn", "factor": 4, **TRAINED}},
    "gemma2": {},
    "gemma3": {
        "rope_theta": 900.0,
        "rope_local_base_freq": 50.0,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        "sliding_window_pattern": 2,
    },
    "phi3-longrope": {
        "rope_theta": 500.0,
        "partial_rotary_factor": 0.75,
        "rope_scaling": {"type": "longrope", **SHORT_AND_LONG},
    },
}


def seeded(model):
    """Fresh norms, biases and attention would be so plain that a mistake in them could hide."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            noise = torch.randn(parameter.shape, generator=generator)
            if parameter.ndim == 1:
                parameter.add_(0.2 * noise)
            else:
                parameter.copy_(noise / parameter.shape[-1] ** 0.5)
    return model.eval()


def save_decoder(name, folder, **saving):
    kind, settings = DECODERS[name]
    settings = TINY | {"num_key_value_heads": 2, "max_position_embeddings": 512} | settings
    config = transformers.AutoConfig.for_model(kind, **json.loads(json.dumps(settings)))
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    seeded(model).save_pretrained(folder, **saving)
    return model


@pytest.fixture
def device(pytestconfig):
    return pytestconfig.getoption("device")


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def error_of_decoding(model, original):
    """Feeds two prompts in uneven chunks, which end with single tokens."""
    random = np.random.default_rng(0)
    texts = {"a": random.integers(3, VOCABULARY, 100), "b": random.integers(3, VOCABULARY, 21)}
    decoder = PackedDecoder(model, pages=4)
    found = {name: [] for name in texts}
    for chunks in [{"a": 70}, {"b": 19, "a": 28}, {"a": 1, "b": 1}, {"b": 1, "a": 1}]:
        step = {name: texts[name][len(found[name]) :][:count] for name, count in chunks.items()}
        rows = iter(decoder.step(step, all_rows=True))
        for name, count in chunks.items():
            found[name] += [next(rows) for _ in range(count)]
    with torch.no_grad():
        expected = [original(torch.tensor(ids)[None]).logits[0] for ids in texts.values()]
    return relative_error(np.array(found["a"] + found["b"]), torch.cat(expected).numpy())


# The pages round keys and values to float16, whose unit of rounding is 5e-4.
CACHE_ERROR = 2e-3


@pytest.mark.parametrize("name", DECODERS)
def test_decoder_matches_its_class(name, tmp_path, device):
    original = save_decoder(name, tmp_path)
    assert error_of_decoding(tiercel.load(tmp_path, device=device), original) < CACHE_ERROR


# Each step then rounds as the pages do, and bfloat16 has three bits fewer.
@pytest.mark.parametrize(("precision", "roundings"), [("fp16", 4), ("bf16", 32)])
@pytest.mark.parametrize("name", ["llama-tied", "qwen3", "gemma2", "phi3"])
def test_decoder_in_16_bits(name, precision, roundings, tmp_path, device):
    if device == "cpu":
        pytest.skip("needs --device cuda")
    original = save_decoder(name, tmp_path)
    model = tiercel.load(tmp_path, device=device, precision=precision)
    assert error_of_decoding(model, original) < roundings * CACHE_ERROR


@pytest.mark.parametrize("name", OLDER_SETTINGS)
def test_older_form_of_the_settings(name, tmp_path, device):
    original = save_decoder(name, tmp_path, max_shard_size="100KB")
    assert not (tmp_path / "model.safetensors").exists()
    config = json.loads((tmp_path / "config.json").read_text())
    for newer in ("rope_parameters", "layer_types"):
        config.pop(newer, None)
    (tmp_path / "config.json").write_text(json.dumps(config | OLDER_SETTINGS[name]))
    assert error_of_decoding(tiercel.load(tmp_path, device=device), original) < CACHE_ERROR


def test_language_model_of_a_gemma_that_takes_pictures(tmp_path, device):
    text = TINY | DECODERS["gemma3"][1] | {"num_key_value_heads": 2}
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 1, "image_size": 28}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision, mm_tokens_per_image=4
    )
    original = seeded(transformers.Gemma3ForConditionalGeneration(config))
    original.save_pretrained(tmp_path)
    assert error_of_decoding(tiercel.load(tmp_path, device=device), original) < CACHE_ERROR


def test_position_past_the_short_frequencies_is_refused(tmp_path, device):
    save_decoder("phi3-longrope", tmp_path)
    model = tiercel.load(tmp_path, device=device)
    assert model.metadata["context_length"] == "128"
    with pytest.raises(tiercel.InvalidArgumentError, match="positions"):
        PackedDecoder(model, pages=3).step({"a": [5] * 129})


@pytest.mark.parametrize("name", ["llama-tied", "gemma3", "mixtral"])
def test_decoder_in_4_bits(name, tmp_path, device):
    original = save_decoder(name, tmp_path)
    tiercel.quantize(tmp_path, tmp_path / "4.tier", method="int4")
    # Each product then errs by about 8%, and nothing in a random model damps that.
    assert error_of_decoding(tiercel.load(tmp_path / "4.tier", device=device), original) < 0.5


@pytest.mark.parametrize("head", ["", "ForMaskedLM", "ForSequenceClassification"])
@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "camembert", "distilbert"])
def test_encoder_matches_its_class(kind, head, tmp_path, device):
    extra = {"hidden_dim": 96} if kind == "distilbert" else {}
    config = transformers.AutoConfig.for_model(kind, **TINY, **extra, num_labels=3)
    original = seeded(getattr(transformers, f"AutoModel{head}").from_config(config))
    original.save_pretrained(tmp_path)
    random = np.random.default_rng(0)
    ids = [random.integers(3, VOCABULARY, length) for length in (5, 1, 80)]
    types = [random.integers(0, 2, len(x)) for x in ids]
    expected = []
    for tokens, kinds in zip(ids, types, strict=True):
        inputs = {"input_ids": torch.tensor(tokens)[None]}
        if kind != "distilbert":
            inputs["token_type_ids"] = torch.tensor(kinds)[None]
        with torch.no_grad():
            if head == "ForSequenceClassification":
                expected.append(original(**inputs).logits)
            else:
                expected.append(original.base_model(**inputs).last_hidden_state[0])
    found = encode(tiercel.load(tmp_path, device=device), ids, types)
    assert relative_error(found, torch.cat(expected).numpy()) < 1e-5


def download(name, weights):
    if weights != "real":
        pytest.skip("needs published weights")
    return snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])


def test_published_cross_encoder(weights, device):
    folder = download("cross-encoder/ms-marco-MiniLM-L6-v2", weights)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    pairs = (["falcon"] * 2, ["A bird of prey that dives at great speed.", "Bread."])
    original = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        expected = original(**tokenizer(*pairs, padding=True, return_tensors="pt")).logits
    tokens = tokenizer(*pairs)
    found = encode(tiercel.load(folder, device=device), tokens.input_ids, tokens.token_type_ids)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_smollm2_gives_the_greedy_tokens_of_transformers(weights, device):
    folder = download("HuggingFaceTB/SmolLM2-135M-Instruct", weights)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    original = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    prompts = {
        question: tokenizer.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True
        )["input_ids"]
        for question in ("Tell me about falcons.", "Write a poem on the sea, in four verses.")
    }
    count = 40
    decoder = PackedDecoder(tiercel.load(folder, device=device), pages=8)
    found = {question: [] for question in prompts}
    step = prompts
    for _ in range(count):
        for question, logits in zip(prompts, decoder.step(step), strict=True):
            found[question].append(int(logits.argmax()))
        step = {question: tokens[-1:] for question, tokens in found.items()}
    for question, prompt in prompts.items():
        # Each token is the one that transformers picks after all that came before it.
        with torch.no_grad():
            logits = original(torch.tensor([prompt + found[question][:-1]])).logits
        assert found[question] == logits[0, -count:].argmax(-1).tolist()
