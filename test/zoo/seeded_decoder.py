"""A Llama decoder of SmolLM2-135M's shape with seeded weights, and its ONNX export."""

import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class DecoderShape:
    """In the words of transformers' LlamaConfig."""

    num_hidden_layers: int = 30
    hidden_size: int = 576
    intermediate_size: int = 1536
    num_attention_heads: int = 9
    num_key_value_heads: int = 3
    vocab_size: int = 49152

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads


def build_decoder(shape: DecoderShape) -> Any:
    """transformers' stock class, in float32."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    settings: dict[str, Any] = {"rms_norm_eps": 1e-5, "tie_word_embeddings": True}
    config = LlamaConfig(**asdict(shape), **settings, initializer_range=shape.hidden_size**-0.5)
    network: Any = LlamaForCausalLM(config).eval().requires_grad_(False)  # type: ignore[no-untyped-call]
    for name, weights in network.named_parameters():
        if "norm" in name:
            weights.uniform_(0.5, 1.5)
    return network


def export_decoder(shape: DecoderShape, folder: Path) -> Path:
    """Gives the file, writing it if it is missing. Its inputs and outputs are Optimum's."""
    sizes = "_".join(map(str, asdict(shape).values()))
    path = folder / f"decoder_{sizes}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".export") as scratch:
            _export(shape, Path(scratch) / path.name)
            (Path(scratch) / path.name).replace(path)
    return path


def _export(shape: DecoderShape, path: Path) -> None:
    import torch
    from transformers import DynamicCache

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = build_decoder(shape)

        def forward(self, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
            cache = DynamicCache()
            for layer in range(shape.num_hidden_layers):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            logits = self.network(ids, mask, positions, cache).logits
            return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    caches = [f"{i}.{part}" for i in range(shape.num_hidden_layers) for part in ("key", "value")]
    ids = torch.ones(2, 3, dtype=torch.int64)
    examples = {
        "input_ids": (ids, {0: "batch", 1: "new"}),
        "attention_mask": (torch.ones(2, 7, dtype=torch.int64).triu(), {0: "batch", 1: "all"}),
        "position_ids": (ids.cumsum(1) + 3, {0: "batch", 1: "new"}),
    }
    for name in caches:
        past = torch.zeros(2, shape.num_key_value_heads, 4, shape.head_size)
        examples[f"past_key_values.{name}"] = (past, {0: "batch", 2: "past"})
    torch.onnx.export(
        Step().eval(),
        tuple(example for example, _ in examples.values()),
        path,
        input_names=list(examples),
        output_names=["logits", *(f"present.{name}" for name in caches)],
        dynamic_axes={name: axes for name, (_, axes) in examples.items()},
        dynamo=False,
    )
