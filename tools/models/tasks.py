"""Exports models of other tasks from PyTorch, where no ONNX file is published."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

GPT2 = "distilbert/distilgpt2"
GPT2_CACHE = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]

# For each input, an example and its free axes.
Examples = dict[str, tuple[torch.Tensor, dict[int, str]]]
Recipe = tuple[nn.Module, Examples, list[str]]


class Calling(nn.Module):
    """A network, called through a function of tensors."""

    def __init__(self, network: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network = network
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(*inputs)


def faster_rcnn() -> Recipe:
    """With seeded weights."""
    from torchvision.models import detection

    network = detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None, num_classes=5, box_detections_per_img=10
    )
    picture = torch.rand(3, 200, 260)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.backbone.train()(torch.randn(2, 3, 160, 160))
    detect = Calling(network, lambda x: tuple(network([x])[0].values()))
    return detect, {"picture": (picture, {1: "height", 2: "width"})}, ["boxes", "labels", "scores"]


def distilgpt2() -> Recipe:
    """With a cache of keys and values."""
    from transformers import DynamicCache, GPT2LMHeadModel

    network: Any = GPT2LMHeadModel.from_pretrained(GPT2)

    def step(ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> Any:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = network(input_ids=ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    examples: Examples = {
        "ids": (torch.ones(2, 3, dtype=torch.int64), {0: "batch", 1: "new"}),
        "mask": (torch.ones(2, 7, dtype=torch.int64).triu(), {0: "batch", 1: "all"}),
    }
    for name in GPT2_CACHE:
        examples[f"past.{name}"] = (torch.zeros(2, 12, 4, 64), {0: "batch", 2: "past"})
    return Calling(network, step), examples, ["logits", *(f"present.{n}" for n in GPT2_CACHE)]


def export(recipe: Callable[[], Recipe], folder: Path) -> Path:
    """Returns the model's file in `folder`, writing it if it is missing."""
    path = folder / f"{recipe.__name__}.onnx"
    if path.exists():
        return path
    torch.manual_seed(0)
    network, examples, outputs = recipe()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".export") as scratch:
        draft = Path(scratch) / path.name
        torch.onnx.export(
            network.eval().requires_grad_(False),
            tuple(example for example, _ in examples.values()),
            draft,
            input_names=list(examples),
            output_names=outputs,
            dynamic_axes={name: axes for name, (_, axes) in examples.items()},
            dynamo=False,
        )
        draft.replace(path)
    return path
