"""Networks that make pictures or sound, each in the shape of a well-known model."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, stride, 1)


class _Residual(nn.Module):
    def __init__(self, *layers: nn.Module, scale: float = 1) -> None:
        super().__init__()
        self.branch = nn.Sequential(*layers)
        self.scale = scale

    def forward(self, x: Tensor) -> Tensor:
        return x + (self.branch(x) if self.scale == 1 else self.branch(x) * self.scale)


def edsr(blocks: int) -> nn.Module:
    """EDSR's baseline, which enlarges four times."""
    body = (_Residual(_conv(64, 64), nn.ReLU(), _conv(64, 64)) for _ in range(blocks))
    doublings = (nn.Sequential(_conv(64, 256), nn.PixelShuffle(2)) for _ in range(2))
    return nn.Sequential(_conv(3, 64), _Residual(*body, _conv(64, 64)), *doublings, _conv(64, 3))


class _DenseBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.ModuleList(_conv(64 + 32 * i, 32) for i in range(4))
        self.last = _conv(192, 64)

    def forward(self, x: Tensor) -> Tensor:
        parts = [x]
        for conv in self.convs:
            parts.append(functional.leaky_relu(conv(torch.cat(parts, 1)), 0.2))
        return x + self.last(torch.cat(parts, 1)) * 0.2


def esrgan(blocks: int) -> nn.Module:
    """Real-ESRGAN, which enlarges four times. Its model for drawings has six blocks."""
    body = (_Residual(*(_DenseBlock() for _ in range(3)), scale=0.2) for _ in range(blocks))
    doublings = (
        nn.Sequential(nn.Upsample(scale_factor=2), _conv(64, 64), nn.LeakyReLU(0.2))
        for _ in range(2)
    )
    tail = (_conv(64, 64), nn.LeakyReLU(0.2), _conv(64, 3))
    return nn.Sequential(_conv(3, 64), _Residual(*body, _conv(64, 64)), *doublings, *tail)


def _norm_conv(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), _conv(inputs, outputs))


class _ResBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, time_width: int = 0) -> None:
        super().__init__()
        self.first, self.second = _norm_conv(inputs, outputs), _norm_conv(outputs, outputs)
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)
        if time_width:
            self.time = nn.Linear(time_width, outputs)

    def forward(self, x: Tensor, time: Tensor | None = None) -> Tensor:
        y = self.first(x)
        if time is not None:
            y = y + self.time(time)[:, :, None, None]
        return self.skip(x) + self.second(y)


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int, context_width: int) -> None:
        super().__init__()
        self.heads = (heads, width // heads)
        self.query, self.out = nn.Linear(width, width, bias=False), nn.Linear(width, width)
        self.key = nn.Linear(context_width, width, bias=False)
        self.value = nn.Linear(context_width, width, bias=False)

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        source = x if context is None else context
        q, k, v = (
            y.reshape(y.shape[0], y.shape[1], *self.heads).transpose(1, 2)
            for y in (self.query(x), self.key(source), self.value(source))
        )
        return self.out(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


class _OverPixels(nn.Module):
    """Adds to a picture what `tokens` makes of its normalized pixels."""

    def __init__(self, width: int, tokens: nn.Module) -> None:
        super().__init__()
        self.norm, self.tokens = nn.GroupNorm(32, width), tokens

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        y = self.tokens(self.norm(x).flatten(2).transpose(1, 2), *context)
        return x + y.transpose(1, 2).reshape(x.shape)


class _Transformer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        heads = max(1, width // 64)
        self.first, self.last = nn.Linear(width, width), nn.Linear(width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.own, self.cross = _Attention(width, heads, width), _Attention(width, heads, 768)
        self.up, self.down = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, text: Tensor) -> Tensor:
        x = self.first(x)
        x = x + self.own(self.norms[0](x))
        x = x + self.cross(self.norms[1](x), text)
        value, gate = self.up(self.norms[2](x)).chunk(2, -1)
        return self.last(x + self.down(value * functional.gelu(gate)))


class _Level(nn.Module):
    def __init__(self, inputs: int, outputs: int, time_width: int) -> None:
        super().__init__()
        self.block = _ResBlock(inputs, outputs, time_width)
        self.attend = _OverPixels(outputs, _Transformer(outputs))

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        return self.attend(self.block(x, time), text)


class DiffusionUNet(nn.Module):
    """Stable Diffusion's, with one block to a level and no middle, as its distilled forms have."""

    def __init__(self, width: int) -> None:
        super().__init__()
        a, b, c = width, 2 * width, 4 * width
        self.time = nn.Sequential(nn.Linear(320, c), nn.SiLU(), nn.Linear(c, c), nn.SiLU())
        self.first, self.last = _conv(4, a), _norm_conv(a, 4)
        self.down = nn.ModuleList(_Level(i, o, c) for i, o in ((a, a), (a, b), (b, c)))
        self.shrink = nn.ModuleList([nn.Identity(), _conv(a, a, 2), _conv(b, b, 2)])
        self.grow = nn.ModuleList(
            [
                _ResBlock(c, c),
                *(nn.Sequential(nn.Upsample(scale_factor=2), _conv(n, n)) for n in (c, b)),
            ]
        )
        self.up = nn.ModuleList(_Level(i, o, c) for i, o in ((c + c, c), (c + b, b), (b + a, a)))

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        x, time = self.first(x), self.time(time)
        skips = []
        for shrink, level in zip(self.shrink, self.down, strict=True):
            x = level(shrink(x), time, text)
            skips.append(x)
        for grow, level in zip(self.grow, self.up, strict=True):
            x = level(torch.cat([grow(x), skips.pop()], 1), time, text)
        return self.last(x)


def vae_decoder(width: int) -> nn.Module:
    """Stable Diffusion's, which enlarges eight times."""
    n = 4 * width
    attend = _OverPixels(n, _Attention(n, 1, n))
    layers = [_conv(4, n), _ResBlock(n, n), attend, _ResBlock(n, n)]
    for outputs in (4 * width, 4 * width, 2 * width, width):
        layers += [_ResBlock(n, outputs), _ResBlock(outputs, outputs), _ResBlock(outputs, outputs)]
        n = outputs
        if outputs != width:
            layers += [nn.Upsample(scale_factor=2), _conv(n, n)]
    return nn.Sequential(*layers, _norm_conv(n, 3))


class _ReceptiveFields(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()

        def conv(kernel: int, dilation: int) -> nn.Module:
            wide = nn.Conv1d(width, width, kernel, 1, kernel // 2 * dilation, dilation)
            return nn.Sequential(nn.LeakyReLU(0.1), wide)

        self.branches = nn.ModuleList(
            nn.Sequential(*(_Residual(conv(kernel, d), conv(kernel, 1)) for d in (1, 3, 5)))
            for kernel in (3, 7, 11)
        )

    def forward(self, x: Tensor) -> Tensor:
        short, middle, long = (branch(x) for branch in self.branches)
        return (short + middle + long) / 3


def hifigan() -> nn.Module:
    """HiFi-GAN V1, which makes 256 samples of each frame."""
    layers: list[nn.Module] = [nn.Conv1d(80, 512, 7, padding=3)]
    for width, rate in ((256, 8), (128, 8), (64, 2), (32, 2)):
        grow = nn.ConvTranspose1d(2 * width, width, 2 * rate, rate, rate // 2)
        layers += [nn.LeakyReLU(0.1), grow, _ReceptiveFields(width)]
    return nn.Sequential(*layers, nn.LeakyReLU(), nn.Conv1d(32, 1, 7, padding=3), nn.Tanh())
