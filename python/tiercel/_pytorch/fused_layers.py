"""The fused operators that PyTorch's Transformer layers call in inference, written out.

torch.compile records them as they are, and the ONNX exporter has no translation for them. The
parameters are those of the operators.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

_PADDING_MASK = 1  # The `mask_type` of a mask with shape [batch, keys].


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_head: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    parts = zip((query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
    q, k, v = (functional.linear(*p).unflatten(-1, (num_head, -1)).transpose(1, 2) for p in parts)
    scores = q @ k.transpose(-1, -2) * (embed_dim // num_head) ** -0.5
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == _PADDING_MASK else mask
        scores = scores.masked_fill(hidden.bool(), -torch.inf)
    weights = scores.softmax(-1)
    output = functional.linear((weights @ v).transpose(1, 2).flatten(2), proj_weight, proj_bias)
    if not need_weights:
        return output, output.new_empty(0)
    return output, weights.mean(1) if average_attn_weights else weights


def _encoder_layer(
    src: Tensor,
    embed_dim: int,
    num_heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Tensor,
    norm_bias_1: Tensor,
    norm_weight_2: Tensor,
    norm_bias_2: Tensor,
    ffn_weight_1: Tensor,
    ffn_bias_1: Tensor,
    ffn_weight_2: Tensor,
    ffn_bias_2: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    def attend(x: Tensor) -> Tensor:
        weights = qkv_weight, qkv_bias, proj_weight, proj_bias
        return _attention(x, x, x, embed_dim, num_heads, *weights, mask, False, False, mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        x = functional.linear(x, ffn_weight_1, ffn_bias_1)
        return functional.linear(
            functional.gelu(x) if use_gelu else x.relu(), ffn_weight_2, ffn_bias_2
        )

    def residual(
        x: Tensor, block: Callable[[Tensor], Tensor], scale: Tensor, bias: Tensor
    ) -> Tensor:
        if norm_first:
            return x + block(functional.layer_norm(x, (embed_dim,), scale, bias, eps))
        return functional.layer_norm(x + block(x), (embed_dim,), scale, bias, eps)

    attended = residual(src, attend, norm_weight_1, norm_bias_1)
    return residual(attended, feed_forward, norm_weight_2, norm_bias_2)


def write_out(module: torch.fx.GraphModule) -> None:
    for fused, plain in [
        (torch._native_multi_head_attention, _attention),
        (torch._transformer_encoder_layer_fwd, _encoder_layer),
    ]:
        for node in module.graph.nodes:
            if node.target is fused:
                node.target = plain
    module.recompile()
