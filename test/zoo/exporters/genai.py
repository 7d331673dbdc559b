"""Decoders of `transformers`, through onnxruntime-genai's model builder, in fp32 and int4."""

import importlib.util
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
import safetensors.torch
import tokenizers
import torch
import transformers

from test.zoo.exporters import keep
from test.zoo.inputs import Arrays

SIZES: dict[str, Any] = {
    "vocab_size": 128,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "max_position_embeddings": 64,
    "initializer_range": 0.1,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
WINDOW = {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
CONVOLUTION = {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False}
LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]},
}
LONG_ROPE = {"type": "longrope", "short_factor": [1.0] * 16, "long_factor": [2.0] * 16}
FAMILIES: dict[str, dict[str, Any]] = {
    "Ernie4_5ForCausalLM": {},
    "GemmaForCausalLM": {},
    "Gemma2ForCausalLM": WINDOW | {"attn_logit_softcapping": 0.5},
    "GptOssForCausalLM": WINDOW | EXPERTS,
    "GraniteForCausalLM": {"residual_multiplier": 0.5, "logits_scaling": 2.0},
    "GraniteMoeHybridForCausalLM": EXPERTS
    | {
        "layer_types": ["attention"] * 2,
        "shared_intermediate_size": 64,
        "position_embedding_type": "rope",
    },
    "HunYuanDenseV1ForCausalLM": {},
    "Lfm2ForCausalLM": CONVOLUTION,
    "Lfm2MoeForCausalLM": CONVOLUTION
    | {
        "num_dense_layers": 1,
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 64,
    },
    "LlamaForCausalLM": {"tie_word_embeddings": True},
    "MistralForCausalLM": {"sliding_window": 4},
    "NemotronForCausalLM": {},
    "OlmoForCausalLM": {},
    "PhiForCausalLM": {},
    "Phi3ForCausalLM": {"original_max_position_embeddings": 32, "rope_parameters": LONG_ROPE},
    "Qwen2ForCausalLM": {},
    "Qwen3ForCausalLM": {},
    "Qwen3_5ForConditionalGeneration": LINEAR,
    "Qwen3_5MoeForConditionalGeneration": LINEAR
    | {
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 64,
        "shared_expert_intermediate_size": 64,
    },
    # The builder fails on a layer with no rotation: it asks for positions that it has left out.
    "SmolLM3ForCausalLM": {"no_rope_layers": [1, 1]},
}
TOKENS = 7


def add_mxfp4_experts(path: Path) -> None:
    """For 4 bits the builder reads gpt-oss's experts only in their published form."""
    tensors = safetensors.torch.load_file(path)
    for name in [name for name in tensors if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, inputs, outputs = tensors[name].shape
        blocks = experts, outputs, inputs // 32
        tensors[f"{name}_blocks"] = torch.randint(256, (*blocks, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(121, 124, blocks, dtype=torch.uint8)
    safetensors.torch.save_file(tensors, path, {"format": "pt"})


def save_family(name: str, own: dict[str, Any], folder: str) -> None:
    model_class = getattr(transformers, name)
    settings = SIZES | own
    if name.endswith("ForConditionalGeneration"):
        vision = {"depth": 1, "hidden_size": 16, "num_heads": 2, "intermediate_size": 16}
        settings = {"text_config": settings, "vision_config": vision | {"out_hidden_size": 64}}
    torch.manual_seed(0)
    model_class(model_class.config_class(**settings)).save_pretrained(folder)
    if name == "GptOssForCausalLM":
        add_mxfp4_experts(Path(folder, "model.safetensors"))
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)


def prompt_for(model: onnx.ModelProto) -> Arrays:
    """The inputs of a first step, whose caches are empty."""
    sizes = {"batch_size": 1, "past_sequence_length": 0, "kv_cache_dim": SIZES["head_dim"]}
    random = np.random.default_rng(0)
    inputs = {}
    for port in model.graph.input:
        declared = port.type.tensor_type
        shape = [dim.dim_value or sizes.get(dim.dim_param, TOKENS) for dim in declared.shape.dim]
        values = {
            "input_ids": random.integers(SIZES["vocab_size"], size=TOKENS),
            "inputs_embeds": random.standard_normal((TOKENS, SIZES["hidden_size"])),
            "attention_mask": 1,
            "position_ids": np.arange(TOKENS),
        }
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        inputs[port.name] = np.full(shape, values.get(port.name, 0), dtype)
    return inputs


def build(name: str, settings: dict[str, Any], precision: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        save_family(name, settings, folder)
        arguments = ["-i", folder, "-o", f"{folder}/built", "-c", f"{folder}/cache"]
        arguments += ["-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"]
        with mock.patch("sys.argv", ["builder", *arguments]):
            runpy.run_module("builder", run_name="__main__")
        [path] = Path(folder, "built").glob("*.onnx")
        model = onnx.load(path)
        keep(f"{name}-{precision}", model, prompt_for(model))


def build_all(families: dict[str, dict[str, Any]]) -> None:
    package = importlib.util.find_spec("onnxruntime_genai")
    assert package and package.origin
    sys.path.append(str(Path(package.origin).with_name("models")))
    for family, settings in families.items():
        for precision in ("fp32", "int4"):
            build(family, settings, precision)


if __name__ == "__main__":
    build_all(FAMILIES)
