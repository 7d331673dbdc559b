"""The models as PyTorch modules that take tensors by position and return a tuple."""

from typing import Any

import torch
from torch import nn

from test.zoo.broad import Broad
from test.zoo.broad_networks import Adapted, build_broad
from test.zoo.catalog import ARCHITECTURES, HUB_NAMES, Variant


class Classifier(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.network(pixels)
        return (result if isinstance(result, torch.Tensor) else result.logits,)


class Encoder(nn.Module):
    def __init__(self, network: nn.Module, output_names: tuple[str, ...]) -> None:
        super().__init__()
        self.network = network
        self.output_names = output_names

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        result = self.network(
            input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids
        )
        return tuple(result[name] for name in self.output_names)


def build_network(variant: Variant) -> Classifier | Encoder | Adapted:
    """Returns the model in evaluation mode. Equal variants give equal weights."""
    if isinstance(variant, Broad):
        return build_broad(variant)
    torch.manual_seed(0)
    pretrained = variant.weights == "real" and variant.model in HUB_NAMES
    network = _load(variant) if pretrained else _seed(variant)
    wrapped = Encoder(network, variant.output_names) if variant.is_text else Classifier(network)
    wrapped.eval().requires_grad_(False)
    return wrapped


# timm and transformers each take seconds to import, so a model imports only its own.
def _load(variant: Variant) -> Any:
    name = HUB_NAMES[variant.model]
    if variant.model == "resnet50":
        import timm

        return timm.create_model(f"hf_hub:{name}", pretrained=True)
    import transformers

    if variant.model == "vit":
        return transformers.ViTForImageClassification.from_pretrained(name)
    return transformers.BertModel.from_pretrained(name)


@torch.no_grad()
def _seed(variant: Variant) -> Any:
    if variant.model in ARCHITECTURES:
        return _architecture(variant)
    convolutional = variant.model in ("resnet50", "mobilenetv2")
    network = _convolutional(variant) if convolutional else _transformer(variant)
    _randomize_norms_and_biases(network)
    if convolutional:
        _measure_batch_norm_statistics(network, variant.image_size)
    return network


def _architecture(variant: Variant) -> Any:
    import timm

    fixed_size = timm.get_pretrained_cfg_value(variant.model, "fixed_input_size")
    size = {"img_size": variant.image_size} if fixed_size else {}
    network = timm.create_model(variant.model, num_classes=10, **size)
    # With half of its ReLUs shut at random, so deep a network without shortcuts would magnify each
    # rounding error about a hundred times.
    bias = 1.0 if variant.model == "inception_v3" else 0.0
    # What starts uniform is a bias, a gain, or a layer scale that would hide its whole branch.
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(bias, 0.1)
        elif parameter.min() == parameter.max():
            parameter.uniform_(*((0.7, 1.3) if parameter.max() > 0.5 else (0.1, 0.4)))
    _measure_batch_norm_statistics(network, variant.image_size)
    return network


def _convolutional(variant: Variant) -> Any:
    import timm

    if variant.weights != "tiny":
        return timm.create_model("resnet50" if variant.model == "resnet50" else "mobilenetv2_100")
    if variant.model == "resnet50":
        return timm.create_model(
            "resnet50", layers=(2, 1, 1, 1), channels=(8, 16, 16, 32), num_classes=10
        )
    return timm.create_model("mobilenetv2_035", depth_multiplier=0.5, num_classes=10)


def _transformer(variant: Variant) -> Any:
    import transformers

    tiny = variant.weights == "tiny"
    if variant.model == "minilm":
        layers, heads, width = (2, 2, 64) if tiny else (6, 12, 384)
    else:
        layers, heads, width = (2, 2, 128) if tiny else (12, 12, 768)
    sizes: dict[str, Any] = {
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "hidden_size": width,
        "intermediate_size": 4 * width,
        # BERT's 0.02 at width 768, scaled so that narrow models do not attend uniformly.
        "initializer_range": 0.02 * (768 / width) ** 0.5,
    }
    if variant.model == "vit":
        labels = 10 if tiny else 1000
        return transformers.ViTForImageClassification(
            transformers.ViTConfig(image_size=variant.image_size, num_labels=labels, **sizes)
        )
    return transformers.BertModel(
        transformers.BertConfig(vocab_size=variant.vocabulary_size, **sizes)
    )


def _randomize_norms_and_biases(network: nn.Module) -> None:
    """Replaces the initial ones and zeros, which would hide a dropped scale or bias."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d | nn.LayerNorm):
            # timm zeroes the scale that ends a residual branch. Training leaves those small.
            low, high = (0.7, 1.3) if module.weight.any() else (0.1, 0.4)
            module.weight.uniform_(low, high)
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0, 0.1)


def _measure_batch_norm_statistics(network: nn.Module, image_size: int) -> None:
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    network.train()(torch.randn(4, 3, image_size, image_size))
