"""Many kinds of network, at the sizes that people deploy. Imports nothing heavy.

broad_networks.py builds them. With "tiny" weights they are shallower and take their small inputs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from test.zoo.catalog import Variant


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]  # Without the batch.
    # Indices are drawn below this. With None, the input is of normal floats.
    limit: int | None = None


@dataclass(frozen=True)
class Kind:
    batch: int
    # A side, or a number of samples or tokens: as deployed on a GPU, on two cores, and a small one.
    size: int
    cpu_size: int
    small_size: int
    inputs: Callable[[int], tuple[Input, ...]]
    outputs: int = 1


def _of(*shape: int | None, limit: int | None = None) -> Callable[[int], tuple[Input, ...]]:
    """One input of that shape, with the size in place of each None."""
    return lambda size: (Input(tuple(size if n is None else n for n in shape), limit),)


def _noisy_latent(size: int) -> tuple[Input, ...]:
    return Input((4, size, size)), Input((320,)), Input((77, 768))


def _user_features(size: int) -> tuple[Input, ...]:
    return Input((13,)), Input((26,), limit=size)


_IMAGE = _of(3, None, None)
_CLIP = _of(3, 16, None, None)
_TOKENS = _of(None, limit=30000)

KINDS = {
    "yolo": Kind(16, 640, 416, 64, _IMAGE, outputs=3),
    "retinanet": Kind(4, 800, 256, 128, _IMAGE, outputs=2),
    "fcos": Kind(4, 800, 256, 128, _IMAGE, outputs=3),
    "deeplabv3": Kind(4, 520, 192, 64, _IMAGE),
    "lraspp": Kind(8, 512, 512, 64, _IMAGE),
    "segformer": Kind(4, 512, 384, 64, _IMAGE),
    "sam": Kind(1, 1024, 256, 256, _IMAGE),
    "edsr": Kind(1, 384, 96, 16, _IMAGE),
    "esrgan": Kind(1, 256, 64, 16, _IMAGE),
    "diffusion_unet": Kind(4, 64, 32, 16, _noisy_latent),
    "vae_decoder": Kind(1, 64, 12, 4, _of(4, None, None)),
    "unet3d": Kind(1, 128, 64, 32, _of(1, None, None, None)),
    "r3d": Kind(8, 112, 64, 16, _CLIP),
    "r2plus1d": Kind(8, 112, 64, 16, _CLIP),
    "resnext": Kind(32, 224, 224, 32, _IMAGE),
    "regnet": Kind(32, 224, 224, 32, _IMAGE),
    "convnext": Kind(32, 224, 224, 32, _IMAGE),
    "swin": Kind(32, 224, 224, 224, _IMAGE),
    "clip": Kind(32, 224, 224, 32, _IMAGE),
    "wav2vec2": Kind(8, 160000, 32000, 4000, _of(None)),
    "whisper": Kind(4, 3000, 400, 100, _of(80, None)),
    "hifigan": Kind(1, 800, 48, 8, _of(80, None)),
    "lstm": Kind(32, 128, 128, 6, _of(None, 256)),
    "gru": Kind(32, 128, 128, 6, _of(None, 256)),
    "modernbert": Kind(4, 1024, 160, 160, _TOKENS),
    "t5": Kind(16, 256, 128, 16, _TOKENS),
    "dlrm": Kind(4096, 50000, 5000, 100, _user_features),
}


class Broad(Variant):
    """A member of KINDS. Only its batch is dynamic."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.model]

    @property
    def size(self) -> int:
        return self.kind.small_size if self.weights == "tiny" else self.kind.size

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(f"output{i}" for i in range(self.kind.outputs))

    def draw_inputs(self, batch: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        return {
            f"input{i}": random.standard_normal((batch, *x.shape), dtype=np.float32)
            if x.limit is None
            else random.integers(0, x.limit, (batch, *x.shape))
            for i, x in enumerate(self.kind.inputs(self.size))
        }


class BroadOnCpu(Broad):
    """The same network at the size that suits two cores."""

    @property
    def name(self) -> str:
        return f"{super().name}_cpu"

    @property
    def size(self) -> int:
        return self.kind.cpu_size
