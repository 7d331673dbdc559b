"""The transformer models rewritten as a PyTorch user in search of speed would write them.

They merge Q, K and V into one GEMM and attend with no mask, so they suit unpadded batches
only. Compiled, they are much faster than the classes in transformers, and so the fair rivals.
"""

from typing import Any

import torch
from torch import nn
from torch.nn import functional


class Layer(nn.Module):
    def __init__(self, stock: nn.Module, heads: int, norm_first: bool) -> None:
        super().__init__()
        linears = [module for module in stock.modules() if isinstance(module, nn.Linear)]
        norms = [module for module in stock.modules() if isinstance(module, nn.LayerNorm)]
        *projections, self.output, self.widen, self.narrow = linears
        self.attention_norm, self.feed_forward_norm = norms
        self.qkv = nn.Linear(self.output.in_features, 3 * self.output.in_features)
        self.qkv.weight.data = torch.cat([linear.weight for linear in projections])
        self.qkv.bias.data = torch.cat([linear.bias for linear in projections])
        self.heads = heads
        self.norm_first = norm_first

    def attend(self, x: torch.Tensor) -> Any:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def feed_forward(self, x: torch.Tensor) -> Any:
        return self.narrow(functional.gelu(self.widen(x)))

    def forward(self, x: torch.Tensor) -> Any:
        if self.norm_first:
            x = x + self.attend(self.attention_norm(x))
            return x + self.feed_forward(self.feed_forward_norm(x))
        x = self.attention_norm(x + self.attend(x))
        return self.feed_forward_norm(x + self.feed_forward(x))


def plain_layers(stock: Any, norm_first: bool) -> nn.Module:
    layers = next(module for module in stock.modules() if isinstance(module, nn.ModuleList))
    heads = stock.config.num_attention_heads
    return nn.Sequential(*(Layer(layer, heads, norm_first) for layer in layers))


class PlainEncoder(nn.Module):
    def __init__(self, stock: Any, pooled: bool) -> None:
        super().__init__()
        self.embeddings = stock.embeddings
        self.layers = plain_layers(stock, norm_first=False)
        self.pooler = stock.pooler if pooled else None

    def forward(
        self, input_ids: torch.Tensor, _mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        tables = self.embeddings
        x = tables.word_embeddings(input_ids) + tables.token_type_embeddings(token_type_ids)
        x = self.layers(tables.LayerNorm(x + tables.position_embeddings.weight[: x.shape[1]]))
        return (x,) if self.pooler is None else (x, self.pooler(x))


class PlainVit(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.embeddings = stock.vit.embeddings
        self.layers = plain_layers(stock, norm_first=True)
        self.norm = stock.vit.layernorm
        self.classifier = stock.classifier

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return (self.classifier(self.norm(self.layers(self.embeddings(pixels))[:, 0])),)
