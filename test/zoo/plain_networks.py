"""Recognizers that no library of ours has, each in the shape of a well-known model."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def _conv_silu(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class _CrossStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.split = _conv_silu(inputs, outputs)
        self.blocks = nn.ModuleList(
            nn.Sequential(_conv_silu(half, half, 3), _conv_silu(half, half, 3))
            for _ in range(depth)
        )
        self.join = _conv_silu((2 + depth) * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.split(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]))
        return self.join(torch.cat(parts, 1))


class Yolo(nn.Module):
    """YOLOv8-s, up to its three maps of boxes and classes."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _conv_silu(3, 32, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(_conv_silu(n // 2, n, 3, 2), _CrossStage(n, n, depth))
            for n, depth in ((64, 1), (128, 2), (256, 2), (512, 1))
        )
        self.before_pools, self.after_pools = _conv_silu(512, 256), _conv_silu(1024, 512)
        self.up = nn.ModuleList([_CrossStage(768, 256), _CrossStage(384, 128)])
        self.shrink = nn.ModuleList(_conv_silu(n, n, 3, 2) for n in (128, 256))
        self.down = nn.ModuleList([_CrossStage(384, 256), _CrossStage(768, 512)])
        self.heads = nn.ModuleList(
            nn.Sequential(_conv_silu(n, 128, 3), _conv_silu(128, 128, 3), nn.Conv2d(128, 144, 1))
            for n in (128, 256, 512)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        levels = [self.stem(x)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        pools = [self.before_pools(levels.pop())]
        for _ in range(3):
            pools.append(functional.max_pool2d(pools[-1], 5, 1, 2))
        coarse = [self.after_pools(torch.cat(pools, 1))]
        for block in self.up:
            larger = functional.interpolate(coarse[-1], scale_factor=2.0)
            coarse.append(block(torch.cat([larger, levels.pop()], 1)))
        maps = [coarse.pop()]
        for shrink, block in zip(self.shrink, self.down, strict=True):
            maps.append(block(torch.cat([shrink(maps[-1]), coarse.pop()], 1)))
        return [head(features) for head, features in zip(self.heads, maps, strict=True)]


def _volume_stage(inputs: int, outputs: int, stride: int) -> nn.Module:
    layers: list[nn.Module] = []
    for conv in (nn.Conv3d(inputs, outputs, 3, stride, 1), nn.Conv3d(outputs, outputs, 3, 1, 1)):
        layers += [conv, nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU()]
    return nn.Sequential(*layers)


class UNet3d(nn.Module):
    """nnU-Net's, with five levels."""

    def __init__(self) -> None:
        super().__init__()
        steps = list(pairwise((32, 64, 128, 256, 320)))
        self.first = _volume_stage(1, 32, 1)
        self.down = nn.ModuleList(_volume_stage(a, b, 2) for a, b in steps)
        self.grow = nn.ModuleList(nn.ConvTranspose3d(b, a, 2, 2) for a, b in reversed(steps))
        self.up = nn.ModuleList(_volume_stage(2 * a, a, 1) for a, _ in reversed(steps))
        self.last = nn.Conv3d(32, 4, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        skips = []
        for stage in self.down:
            skips.append(x)
            x = stage(x)
        for grow, stage in zip(self.grow, self.up, strict=True):
            x = stage(torch.cat([grow(x), skips.pop()], 1))
        return self.last(x)


class Tagger(nn.Module):
    """Two recurrent layers, and a label for each step."""

    def __init__(self, cell: Callable[..., nn.Module], bidirectional: bool) -> None:
        super().__init__()
        self.layers = cell(256, 512, num_layers=2, batch_first=True, bidirectional=bidirectional)
        self.labels = nn.Linear(1024 if bidirectional else 512, 64)

    def forward(self, x: Tensor) -> Tensor:
        return self.labels(self.layers(x)[0])


def _perceptron(*widths: int) -> nn.Module:
    return nn.Sequential(*(nn.Sequential(nn.Linear(a, b), nn.ReLU()) for a, b in pairwise(widths)))


class Dlrm(nn.Module):
    """26 tables and 13 numbers, which meet in the dot product of each pair."""

    pairs: Tensor

    def __init__(self, rows: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(rows, 64) for _ in range(26))
        self.bottom = _perceptron(13, 512, 256, 64)
        first, second = torch.tril_indices(27, 27, -1)
        self.register_buffer("pairs", first * 27 + second)
        self.top = nn.Sequential(_perceptron(64 + 351, 1024, 1024, 512, 256), nn.Linear(256, 1))

    def forward(self, numbers: Tensor, indices: Tensor) -> Tensor:
        dense = self.bottom(numbers)
        vectors = torch.stack([dense, *(t(indices[:, i]) for i, t in enumerate(self.tables))], 1)
        products = (vectors @ vectors.transpose(1, 2)).flatten(1)[:, self.pairs]
        return self.top(torch.cat([dense, products], 1)).sigmoid()
