"""Seeded models with a tokenizer of bytes, written as Hugging Face folders with NumPy alone."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from test.zoo.llama_folder import safetensors, weights_for

Weights = dict[str, NDArray[np.float32]]

HIDDEN, HEADS, KV_HEADS, HEAD, LAYERS, CONTEXT = 64, 4, 2, 16, 2, 512
START, END = 256, 257  # Each byte is the token of its own value.
VOCABULARY = 258
ENCODER_SIZES = {
    "hidden_size": HIDDEN,
    "intermediate_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_hidden_layers": 1,
    "vocab_size": VOCABULARY,
}
TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


def _tokenizer() -> dict[str, Any]:
    # Byte-level BPE spells each byte that is not a visible character as one from U+0100 on.
    hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
    vocabulary = {chr(256 + hidden.index(b) if b in hidden else b): b for b in range(256)}
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": token, "content": content, "special": True, **flags}
            for token, content in [(START, "<|start|>"), (END, "<|end|>")]
        ],
        "pre_tokenizer": level,
        "decoder": level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }


def _write_folder(folder: Path, weights: Weights, **files: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in {"tokenizer": _tokenizer(), **files}.items():
        (folder / f"{name}.json").write_text(json.dumps(contents))
    (folder / "model.safetensors").write_bytes(safetensors(weights))


def write_decoder(folder: Path, config: dict[str, Any]) -> None:
    """A Llama of any size, for timing."""
    tokenizer = _tokenizer()
    tokenizer["model"]["vocab"] |= {"<|start|>": START, "<|end|>": END}
    tokenizer["model"]["vocab"] |= {f"t{i}": i for i in range(VOCABULARY, config["vocab_size"])}
    files = {"tokenizer": tokenizer, "tokenizer_config": {"chat_template": TEMPLATE}}
    _write_folder(folder, weights_for(config), config=config, **files)


def _weights(seed: int) -> Weights:
    random = np.random.default_rng(seed)
    shapes = {"lm_head": (VOCABULARY, HIDDEN), "model.embed_tokens": (VOCABULARY, HIDDEN)}
    norms = ["model.norm"]
    for layer in (f"model.layers.{i}" for i in range(LAYERS)):
        norms += [f"{layer}.input_layernorm", f"{layer}.post_attention_layernorm"]
        rows = {"q": HIDDEN, "k": KV_HEADS * HEAD, "v": KV_HEADS * HEAD, "o": HIDDEN}
        shapes |= {f"{layer}.self_attn.{name}_proj": (n, HIDDEN) for name, n in rows.items()}
        shapes |= {f"{layer}.mlp.{name}_proj": (HIDDEN, HIDDEN) for name in ["gate", "up", "down"]}
    weights = {name: random.normal(0, HIDDEN**-0.5, shape) for name, shape in shapes.items()}
    weights |= {name: random.uniform(0.5, 1.5, HIDDEN) for name in norms}
    weights["lm_head"] *= 4
    weights["lm_head"][END] = 0  # So that a greedy reply goes on.
    return {f"{name}.weight": array.astype(np.float32) for name, array in weights.items()}


def chat_tokens(messages: list[dict[str, str]]) -> list[int]:
    turns = [[START, *f"{m['role']}\n{m['content']}".encode(), END] for m in messages]
    return [*(token for turn in turns for token in turn), START, *b"assistant\n"]


def text_of(tokens: list[int]) -> str:
    return bytes(token for token in tokens if token < START).decode(errors="replace")


class TinyChat:
    """Writes the folder, and computes what the model must give."""

    def __init__(self, folder: Path, seed: int = 0) -> None:
        self.folder, self._weights = folder, _weights(seed)
        config = {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "hidden_act": "silu",
            "hidden_size": HIDDEN,
            "intermediate_size": HIDDEN,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KV_HEADS,
            "num_hidden_layers": LAYERS,
            "max_position_embeddings": CONTEXT,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10000.0,
            "tie_word_embeddings": False,
            "vocab_size": VOCABULARY,
            "eos_token_id": END,
        }
        _write_folder(
            folder,
            self._weights,
            config=config,
            generation_config={"eos_token_id": END},
            tokenizer_config={"chat_template": TEMPLATE, "eos_token": "<|end|>"},
        )

    def logprobs(self, tokens: list[int]) -> Any:
        """A row for what follows each token."""
        angles = np.outer(np.arange(len(tokens)), 1e4 ** -np.arange(0, 1, 2 / HEAD))
        cos, sin = np.cos(angles), np.sin(angles)
        future = np.triu(np.full((len(tokens), len(tokens)), -np.inf), 1)

        def norm(name: str, x: Any) -> Any:
            return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * self._weight(name)

        def heads(name: str, x: Any, rotates: bool = True) -> Any:
            y = (x @ self._weight(name).T).reshape(len(x), -1, HEAD).swapaxes(0, 1)
            a, b = np.split(y, 2, -1)
            y = np.concatenate([a * cos - b * sin, b * cos + a * sin], -1) if rotates else y
            return y.repeat(HEADS // len(y), 0)

        def log_softmax(x: Any) -> Any:
            return x - np.log(np.exp(x).sum(-1, keepdims=True))

        x = self._weight("model.embed_tokens")[tokens].astype(np.float64)
        for layer in (f"model.layers.{i}" for i in range(LAYERS)):
            h = norm(f"{layer}.input_layernorm", x)
            q, k, v = (heads(f"{layer}.self_attn.{n}_proj", h, n != "v") for n in "qkv")
            mixed = np.exp(log_softmax(q @ k.swapaxes(1, 2) / HEAD**0.5 + future)) @ v
            x += mixed.swapaxes(0, 1).reshape(x.shape) @ self._weight(f"{layer}.self_attn.o_proj").T
            h = norm(f"{layer}.post_attention_layernorm", x)
            gate, up = (h @ self._weight(f"{layer}.mlp.{n}_proj").T for n in ["gate", "up"])
            x += (gate / (1 + np.exp(-gate)) * up) @ self._weight(f"{layer}.mlp.down_proj").T
        return log_softmax(norm("model.norm", x) @ self._weight("lm_head").T)

    def is_greedy(self, prompt: list[int], reply: list[int]) -> bool:
        """Whether each token was the likeliest, up to the rounding of a 16-bit cache."""
        rows = self.logprobs(prompt + reply)[len(prompt) - 1 : -1]
        return bool(np.all(rows.max(-1) - rows[np.arange(len(reply)), reply] < 0.02))

    def _weight(self, name: str) -> NDArray[np.float32]:
        return self._weights[f"{name}.weight"]


def write_encoder(
    folder: Path, reranks: bool = False, labels: int = 1, sizes: Mapping[str, int] = ENCODER_SIZES
) -> None:
    """A BERT with the same tokenizer, for embeddings or else for labels' scores."""
    random, hidden, inner = (
        np.random.default_rng(1),
        sizes["hidden_size"],
        sizes["intermediate_size"],
    )
    linear, norms = {"bert.pooler.dense": (hidden, hidden)}, ["bert.embeddings"]
    for layer in (f"bert.encoder.layer.{i}" for i in range(sizes["num_hidden_layers"])):
        linear[f"{layer}.intermediate.dense"] = (inner, hidden)
        linear[f"{layer}.output.dense"] = (hidden, inner)
        for name in ["self.query", "self.key", "self.value", "output.dense"]:
            linear[f"{layer}.attention.{name}"] = (hidden, hidden)
        norms += [f"{layer}.attention.output", f"{layer}.output"]
    linear["classifier"] = (labels, hidden)
    tables = {"word": sizes["vocab_size"], "position": CONTEXT, "token_type": 2}
    shapes: dict[str, tuple[int, ...]] = {
        f"bert.embeddings.{name}_embeddings.weight": (n, hidden) for name, n in tables.items()
    }
    for name, shape in linear.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    weights = {name: random.normal(0, hidden**-0.5, shape) for name, shape in shapes.items()}
    for name in norms:
        weights[f"{name}.LayerNorm.weight"] = np.ones(hidden)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(hidden)
    if not reranks:
        weights = {k.removeprefix("bert."): v for k, v in weights.items() if "classifier" not in k}
    config = {
        "architectures": ["BertForSequenceClassification" if reranks else "BertModel"],
        "model_type": "bert",
        "hidden_act": "gelu",
        **sizes,
        "max_position_embeddings": CONTEXT,
        "layer_norm_eps": 1e-12,
        "type_vocab_size": 2,
        "id2label": {str(i): f"LABEL_{i}" for i in range(labels)},
    }
    _write_folder(folder, {k: v.astype(np.float32) for k, v in weights.items()}, config=config)
