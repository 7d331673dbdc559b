"""Tiny seeded members of the families of `transformers`, exported in each of the usual ways."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from test.zoo.catalog import EXPORTERS, Exporter
from test.zoo.inputs import Arrays
from test.zoo.published import kept

_VOCABULARY = 2000
_SIZES = {
    "vocab_size": _VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    # The second layer shares the first one's mask, which is harder to fuse.
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.1,
    "use_cache": False,
}
_GROUPED = {"num_key_value_heads": 2, "head_dim": 16}
_TWO_STACKS = {
    "decoder_layers": 1,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 96,
    "decoder_ffn_dim": 96,
    "init_std": 0.1,
}
_TEXT = ("input_ids", "attention_mask")


@dataclass(frozen=True)
class Family:
    model: str  # The class in `transformers`.
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: tuple[str, ...] = _TEXT
    attentions: tuple[str, ...] = ("eager", "sdpa")


FAMILIES = {
    "bart": Family("BartForConditionalGeneration", _TWO_STACKS, (*_TEXT, "decoder_input_ids")),
    "bert": Family("BertForMaskedLM"),
    "deberta": Family(
        "DebertaV2Model",
        {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8},
        attentions=("eager",),
    ),
    "distilbert": Family("DistilBertModel", {"hidden_dim": 96}),
    "gemma2": Family(
        "Gemma2ForCausalLM", _GROUPED | {"sliding_window": 4, "attn_logit_softcapping": 0.5}
    ),
    "gpt2": Family("GPT2LMHeadModel"),
    "llama": Family("LlamaForCausalLM", _GROUPED | {"tie_word_embeddings": True}),
    "modernbert": Family("ModernBertModel", {"local_attention": 4, "pad_token_id": 0}),
    "qwen3": Family("Qwen3ForCausalLM", _GROUPED),
    "t5": Family(
        "T5ForConditionalGeneration",
        {"d_kv": 16, "d_ff": 96, "num_decoder_layers": 1},
        (*_TEXT, "decoder_input_ids"),
    ),
    "vit": Family("ViTModel", {"image_size": 32, "patch_size": 8}, ("pixel_values",)),
    "whisper": Family(
        "WhisperForConditionalGeneration",
        _TWO_STACKS | {"num_mel_bins": 8, "max_source_positions": 10, "pad_token_id": 0},
        ("input_features", "decoder_input_ids", "decoder_attention_mask"),
    ),
}


@dataclass(frozen=True)
class Export:
    family: str
    attention: str
    exporter: Exporter
    dtype: str

    @property
    def name(self) -> str:
        return f"{self.family}-{self.attention}-{self.exporter}-{self.dtype}"

    def inputs(self, batch: int, length: int) -> Arrays:
        """The last row ends in padding."""
        random = np.random.default_rng(0)
        mask = np.ones((batch, length), np.int64)
        mask[-1, -2:] = 0
        arrays = {
            "input_ids": random.integers(3, _VOCABULARY, (batch, length)),
            "attention_mask": mask,
            "decoder_input_ids": random.integers(3, _VOCABULARY, (batch, length - 2)),
            "decoder_attention_mask": mask[:, 2:].copy(),
            "pixel_values": random.standard_normal((batch, 3, 32, 32)).astype(self.dtype),
            "input_features": random.standard_normal((batch, 8, 20)).astype(self.dtype),
        }
        return {name: arrays[name] for name in FAMILIES[self.family].inputs}

    def file(self, folder: Path) -> Path:
        return kept(folder / "families" / f"{self.name}.onnx", self._write)

    def _write(self, path: Path) -> None:
        import torch
        import transformers

        family = FAMILIES[self.family]
        model_class = getattr(transformers, family.model)
        config = model_class.config_class(
            attn_implementation=self.attention, **_SIZES | family.settings
        )

        class FirstOutput(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.network = model_class(config)

            def forward(self, *tensors: torch.Tensor) -> Any:
                return self.network(**dict(zip(family.inputs, tensors, strict=True)))[0]

        torch.manual_seed(0)
        network = FirstOutput().eval().to(getattr(torch, self.dtype))
        example = self.inputs(batch=2, length=9)
        lengths = dict.fromkeys(_TEXT, "length") | {f"decoder_{name}": "decoded" for name in _TEXT}
        axes = {n: {0: "batch"} | ({1: lengths[n]} if n in lengths else {}) for n in example}
        options: dict[str, Any] = {"dynamo": False, "dynamic_axes": axes}
        if self.exporter == "dynamo":
            options = {"dynamic_shapes": (tuple(axes.values()),), "external_data": False}
        tensors = tuple(map(torch.from_numpy, example.values()))
        names: dict[str, Any] = {"input_names": list(example), "output_names": ["output"]}
        torch.onnx.export(network, tensors, path, verbose=False, **names, **options)


EXPORTS = [
    Export(name, *choices)
    for name, family in FAMILIES.items()
    for choices in itertools.product(family.attentions, EXPORTERS, ("float32", "float16"))
]
