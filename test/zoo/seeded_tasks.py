"""Whisper tiny, DETR and distilgpt2 at full size with seeded weights, for machines with no hub."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import nn

from test.zoo.inputs import Arrays


@dataclass
class Task:
    network: Any
    call: Callable[..., tuple[torch.Tensor, ...]]
    free_axes: dict[str, dict[int, str]]
    # The first is the export's example, so none of its free sizes is 0 or 1.
    requests: list[Arrays]


class Calling(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.network = task.network
        self.call = task.call

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.call(*inputs)


def _floats(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _tokens(*shape: int) -> Any:
    return np.random.default_rng(shape).integers(0, 50_000, shape)


def whisper() -> Task:
    sizes: dict[str, Any] = {"d_model": 384, "init_std": 0.04}
    for half in ("encoder", "decoder"):
        sizes |= {f"{half}_layers": 4, f"{half}_attention_heads": 6, f"{half}_ffn_dim": 1536}
    network = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**sizes))

    def call(features: torch.Tensor, ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
        # With no mask it would look for packed sequences, which the exporter cannot write.
        decoded = {"decoder_input_ids": ids, "decoder_attention_mask": torch.ones_like(ids)}
        result = network(input_features=features, use_cache=False, **decoded)
        return result.logits, result.encoder_last_hidden_state

    requests = [
        {"features": _floats(batch, 80, 3000), "ids": _tokens(batch, length)}
        for batch, length in [(2, 4), (1, 9)]
    ]
    return Task(network, call, {"features": {0: "batch"}, "ids": {0: "batch", 1: "new"}}, requests)


def detr() -> Task:
    backbone = transformers.ResNetConfig(out_features=["stage4"])
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=91, init_std=0.04)
    network = transformers.DetrForObjectDetection(config)
    # Frozen norms have no statistics to keep the features from growing with each block.
    for module in network.modules():
        if hasattr(module, "running_var"):
            module.running_var.uniform_(1.5, 2.5)
            module.running_mean.normal_(0, 0.1)
    network.model.query_position_embeddings.weight.normal_()

    def call(pixels: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = network(pixel_values=pixels, pixel_mask=mask)
        return result.logits, result.pred_boxes

    def request(batch: int, height: int, width: int) -> Arrays:
        mask = np.ones((batch, height, width), np.int64)
        mask[0, :, width * 2 // 3 :] = 0
        return {"pixels": _floats(batch, 3, height, width), "mask": mask}

    axes = {
        "pixels": {0: "batch", 2: "height", 3: "width"},
        "mask": {0: "batch", 1: "height", 2: "width"},
    }
    return Task(network, call, axes, [request(2, 96, 128), request(1, 300, 451)])


def distilgpt2() -> Task:
    layers = 6
    network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=layers))
    cached = [f"past.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]

    def call(ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = network(input_ids=ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    def request(batch: int, new: int, past: int) -> Arrays:
        mask = np.triu(np.ones((batch, past + new), np.int64))
        states = _floats(len(cached), batch, 12, past, 64)
        return {"ids": _tokens(batch, new), "mask": mask} | dict(zip(cached, states, strict=True))

    axes = {"ids": {0: "batch", 1: "new"}, "mask": {0: "batch", 1: "all"}}
    axes |= {name: {0: "batch", 2: "past"} for name in cached}
    return Task(network, call, axes, [request(2, 3, 4), request(1, 20, 0), request(1, 1, 20)])


@torch.no_grad()
def export_task(name: str, path: Path) -> list[Arrays]:
    """Writes the model of the function called `name`, and gives inputs of several shapes."""
    torch.manual_seed(0)
    task = {make.__name__: make for make in (whisper, detr, distilgpt2)}[name]()
    # The initial zeros and ones would hide a dropped bias or gain.
    for label, parameter in task.network.named_parameters():
        if label.endswith("bias"):
            parameter.normal_(0, 0.1)
        elif parameter.min() == parameter.max():
            parameter.uniform_(0.7, 1.3)
    example = task.requests[0]
    torch.onnx.export(
        Calling(task).eval(),
        tuple(map(torch.from_numpy, example.values())),
        path,
        input_names=list(example),
        dynamic_axes=task.free_axes,
        dynamo=False,
    )
    return task.requests
