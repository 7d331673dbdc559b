"""A Llama decoder as PyTorch runs it fastest: merged GEMMs, a static KV cache, CUDA graphs.

A token is one replay, which also picks the next token, so the host never waits.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from test.zoo.seeded_decoder import DecoderShape, build_decoder


def normalized(x: Tensor, scale: Tensor) -> Tensor:
    return functional.rms_norm(x, scale.shape, scale, 1e-5)


def joined(*layers: Any) -> nn.Parameter:
    return nn.Parameter(torch.cat([layer.weight for layer in layers]), requires_grad=False)


class Layer(nn.Module):
    def __init__(self, stock: Any, shape: DecoderShape, capacity: int):
        super().__init__()
        attention, mlp = stock.self_attn, stock.mlp
        self.shape = shape
        self.fused_attention = True
        self.first_scale = stock.input_layernorm.weight
        self.qkv = joined(attention.q_proj, attention.k_proj, attention.v_proj)
        self.out = attention.o_proj.weight
        self.second_scale = stock.post_attention_layernorm.weight
        self.gate_up = joined(mlp.gate_proj, mlp.up_proj)
        self.down = mlp.down_proj.weight
        cache = (1, shape.num_key_value_heads, capacity, shape.head_size)
        self.keys = nn.Buffer(torch.zeros(cache))
        self.values = nn.Buffer(torch.zeros(cache))

    def forward(self, x: Tensor, places: Tensor, cos: Tensor, sin: Tensor, mask: Tensor) -> Tensor:
        heads, shared = self.shape.num_attention_heads, self.shape.num_key_value_heads
        size = self.shape.head_size
        qkv = functional.linear(normalized(x, self.first_scale), self.qkv)
        qk, v = qkv.view(len(x), -1, size).transpose(0, 1).split([heads + shared, shared])
        first, second = qk.chunk(2, -1)
        q, k = (qk * cos + torch.cat([-second, first], -1) * sin).split([heads, shared])
        self.keys[0, :, places] = k
        self.values[0, :, places] = v
        # The heads that share a key head are more rows, so the cache is not repeated.
        q = q.reshape(1, shared, -1, size)
        if self.fused_attention:
            y = functional.scaled_dot_product_attention(q, self.keys, self.values, mask)
        else:
            scores = (q.unsqueeze(3).float() * self.keys.unsqueeze(2)).sum(4) * size**-0.5 + mask
            y = (scores.softmax(3).unsqueeze(4) * self.values.unsqueeze(2)).sum(3).to(x.dtype)
        x = x + functional.linear(y.reshape(heads, -1, size).transpose(0, 1).flatten(1), self.out)
        gate, up = functional.linear(normalized(x, self.second_scale), self.gate_up).chunk(2, -1)
        return x + functional.linear(functional.silu(gate) * up, self.down)


def as_graph(work: Callable[[], None]) -> Callable[[], None]:
    # Capture needs the libraries warmed up on a side stream.
    with torch.cuda.stream(torch.cuda.Stream()):
        work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


class PlainDecoder:
    """`tuned` has Inductor write and tune every kernel, in place of the libraries'."""

    def __init__(self, shape: DecoderShape, prompt: list[int], count: int, tuned: bool) -> None:
        import torch._inductor.config as inductor

        torch.set_grad_enabled(False)
        inductor.coordinate_descent_tuning = tuned
        stock = build_decoder(shape).model
        capacity = len(prompt) + count
        self.count, self.start = count, len(prompt)
        self.group = shape.num_attention_heads // shape.num_key_value_heads
        self.layers = [Layer(x, shape, capacity).cuda().half() for x in stock.layers]
        self.table = stock.embed_tokens.weight.cuda().half()
        self.scale = stock.norm.weight.cuda().half()
        angles = stock.rotary_emb(torch.zeros(1), torch.arange(capacity)[None])
        self.cos, self.sin = (x[0].cuda().half() for x in angles)
        self.mask = torch.full((capacity, capacity), -torch.inf).triu(1).cuda().half()
        self.tokens = torch.tensor(prompt + [0] * count).cuda()
        self.place = torch.tensor([self.start]).cuda()
        self.logits = torch.zeros(shape.vocab_size).cuda()
        prompt_places = torch.arange(self.start).cuda()
        # One layer is compiled, and serves them all.
        stages = [
            torch.compile(stage, dynamic=False, fullgraph=True)
            for stage in (self._embed, Layer.forward, self._choose)
        ]
        self._read_prompt = as_graph(
            lambda: self._step(prompt_places, self._embed, Layer.forward, self._choose)
        )
        for layer in self.layers:
            layer.fused_attention = not tuned
        self._next_token = as_graph(lambda: self._step(self.place, *stages))
        self._prompt_places = prompt_places

    def _embed(self, places: Tensor) -> tuple[Tensor, ...]:
        mask = self.mask[places].repeat(self.group, 1)
        return self.table[self.tokens[places]], self.cos[places], self.sin[places], mask

    def _choose(self, x: Tensor, places: Tensor) -> None:
        logits = functional.linear(normalized(x[-1:], self.scale), self.table)[0]
        following = places[-1:] + 1
        self.logits.copy_(logits)
        self.tokens[following] = logits.argmax()
        self.place.copy_(following)

    def _step(self, places: Tensor, embed: Any, layer_forward: Any, choose: Any) -> None:
        x, *shared = embed(places)
        for layer in self.layers:
            x = layer_forward(layer, x, places, *shared)
        choose(x, places)

    def generate(self) -> tuple[list[int], Any]:
        """The new tokens, and the logits that gave the last."""
        self._read_prompt()
        for _ in range(self.count - 1):
            self._next_token()
        return self.tokens[self.start :].tolist(), self.logits.cpu().numpy()
