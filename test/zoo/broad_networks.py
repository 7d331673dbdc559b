"""Builds the networks of broad.py, from the libraries where they have them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from test.zoo import plain_generators, plain_networks
from test.zoo.broad import Broad
from test.zoo.inputs import make_inputs


class Adapted(nn.Module):
    """Calls `network` as `call` says, and returns a tuple."""

    def __init__(self, network: nn.Module, call: Callable[..., Any] | None = None) -> None:
        super().__init__()
        self.network = network
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.call(self.network, *inputs) if self.call else self.network(*inputs)
        return (result,) if isinstance(result, torch.Tensor) else tuple(result)


def _dense_predictions(detector: Any, images: torch.Tensor) -> list[torch.Tensor]:
    """Leaves out the choice of boxes, whose sizes depend on the data: no CUDA graph holds that."""
    return list(detector.head(list(detector.backbone(images).values())).values())


def _from_torchvision(variant: Broad) -> Adapted:
    from torchvision.models import get_model

    name = variant.model
    if name in ("retinanet", "fcos"):
        return Adapted(get_model(f"{name}_resnet50_fpn", weights_backbone=None), _dense_predictions)
    if name in ("deeplabv3", "lraspp"):
        backbone = "resnet50" if name == "deeplabv3" else "mobilenet_v3_large"
        segmenter = get_model(f"{name}_{backbone}", weights_backbone=None)
        return Adapted(segmenter, lambda network, x: network(x)["out"])
    others = {
        "r3d": "r3d_18",
        "r2plus1d": "r2plus1d_18",
        "resnext": "resnext50_32x4d",
        "regnet": "regnet_y_3_2gf",
    }
    return Adapted(get_model(others[name]))


def _from_timm(variant: Broad) -> Adapted:
    import timm

    tiny = variant.weights == "tiny"
    stages = {"depths": (2, 1, 1, 1)} if tiny else {}
    layers: dict[str, Any] = {"img_size": variant.size} | ({"depth": 2} if tiny else {})
    if variant.model == "sam":
        global_layers = {"global_attn_indexes": [1]} if tiny else {}
        encoder = timm.create_model("samvit_base_patch16", **layers, **global_layers)
        return Adapted(encoder, lambda network, x: network.forward_features(x))
    name, options = {
        "convnext": ("convnext_tiny", stages),
        "swin": ("swin_small_patch4_window7_224", stages),
        "clip": ("vit_base_patch16_clip_quickgelu_224", layers),
    }[variant.model]
    return Adapted(timm.create_model(name, **options))


def _from_transformers(variant: Broad) -> Adapted:
    import transformers as hf

    def layers(count: int) -> int:
        return 2 if variant.weights == "tiny" else count

    network: Any
    if variant.model == "segformer":
        network = hf.SegformerForSemanticSegmentation(
            hf.SegformerConfig(hidden_sizes=[64, 128, 320, 512], num_labels=150)
        )
    elif variant.model == "wav2vec2":
        network = hf.Wav2Vec2Model(hf.Wav2Vec2Config(num_hidden_layers=layers(12)))
        nn.utils.parametrize.remove_parametrizations(network.encoder.pos_conv_embed.conv, "weight")
    elif variant.model == "whisper":
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        network = WhisperEncoder(
            hf.WhisperConfig(
                d_model=768,
                encoder_layers=layers(12),
                encoder_attention_heads=12,
                encoder_ffn_dim=3072,
                max_source_positions=variant.size // 2,
            )
        )
    elif variant.model == "modernbert":
        network = hf.ModernBertModel(hf.ModernBertConfig(num_hidden_layers=layers(22)))
    else:
        network = hf.T5EncoderModel(
            hf.T5Config(d_model=768, d_ff=3072, num_heads=12, num_layers=layers(12))
        )
    return Adapted(network, lambda model, x: model(x)[0])


def _build(variant: Broad) -> Adapted:
    tiny = variant.weights == "tiny"
    plain: dict[str, Callable[[], nn.Module]] = {
        "yolo": plain_networks.Yolo,
        "unet3d": plain_networks.UNet3d,
        "lstm": lambda: plain_networks.Tagger(nn.LSTM, bidirectional=True),
        "gru": lambda: plain_networks.Tagger(nn.GRU, bidirectional=False),
        "dlrm": lambda: plain_networks.Dlrm(rows=variant.size),
        "edsr": lambda: plain_generators.edsr(blocks=2 if tiny else 16),
        "esrgan": lambda: plain_generators.esrgan(blocks=1 if tiny else 6),
        "diffusion_unet": lambda: plain_generators.DiffusionUNet(width=32 if tiny else 256),
        "vae_decoder": lambda: plain_generators.vae_decoder(width=32 if tiny else 128),
        "hifigan": plain_generators.hifigan,
    }
    if variant.model in plain:
        return Adapted(plain[variant.model]())
    if variant.model in ("sam", "convnext", "swin", "clip"):
        return _from_timm(variant)
    if variant.model in ("segformer", "wav2vec2", "whisper", "modernbert", "t5"):
        return _from_transformers(variant)
    return _from_torchvision(variant)


def _scale_batch_norms(network: Adapted, variant: Broad) -> None:
    """Has each bring its input to unit size. Centring too would make a random network chaotic."""

    def measure(norm: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        norm.running_var.fill_(inputs[0].square().mean())

    norms = [m for m in network.modules() if isinstance(m, nn.BatchNorm2d | nn.BatchNorm3d)]
    hooks = [norm.register_forward_pre_hook(measure) for norm in norms]
    if hooks:
        network(*map(torch.from_numpy, make_inputs(Broad(variant.model, "tiny"), 1).values()))
    for hook in hooks:
        hook.remove()


@torch.no_grad()
def build_broad(variant: Broad) -> Adapted:
    torch.manual_seed(0)
    network = _build(variant)
    network.eval().requires_grad_(False)
    # What starts uniform is a bias, a gain or a layer scale, which an engine could drop or share.
    for parameter in network.parameters():
        if parameter.min() == parameter.max():
            parameter.add_(torch.randn_like(parameter), alpha=0.05)
    _scale_batch_norms(network, variant)
    return network
