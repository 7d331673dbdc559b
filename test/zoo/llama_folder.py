"""Writes a Hugging Face folder of Llama's form with seeded weights, with nothing but NumPy."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

TINY = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": 512,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
}
# A larger tensor repeats itself, which is far quicker to make. A prime keeps its rows apart.
_PERIOD = 1_000_003


def _shapes_for(config: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    hidden, inner = config["hidden_size"], config["intermediate_size"]
    keys = hidden // config["num_attention_heads"] * config["num_key_value_heads"]
    layer = {
        "input_layernorm": (hidden,),
        "self_attn.q_proj": (hidden, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
        "self_attn.o_proj": (hidden, hidden),
        "post_attention_layernorm": (hidden,),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
    }
    shapes = {"embed_tokens": (config["vocab_size"], hidden), "norm": (hidden,)}
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{index}.{name}": shape for name, shape in layer.items()}
    return shapes


def weights_for(config: Mapping[str, Any]) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    weights = {}
    for name, shape in _shapes_for(config).items():
        count = min(math.prod(shape), _PERIOD)
        noise = random.standard_normal(count, np.float32) / shape[-1] ** 0.5 + (len(shape) == 1)
        weights[f"model.{name}.weight"] = np.resize(noise.astype(np.float16), shape)
    return weights


def safetensors(weights: Mapping[str, np.ndarray]) -> bytes:
    header, end = {}, 0
    for name, array in weights.items():
        kind = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {
            "dtype": kind,
            "shape": array.shape,
            "data_offsets": [end, end + array.nbytes],
        }
        end += array.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    return b"".join(
        [len(text).to_bytes(8, "little"), text, *(x.tobytes() for x in weights.values())]
    )


def write(
    folder: Path, config: Mapping[str, Any], weights: Mapping[str, np.ndarray] | None = None
) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").write_bytes(safetensors(weights or weights_for(config)))
    return folder
