"""Seeded networks, each at full size and at a size that can be committed."""

import megengine.functional as F
import megengine.module as M
import numpy as np
from recording import FLOAT_FORMS, USUAL_FORMS, Case, normal, uniform


def conv_bn(inputs, outputs, size=1, stride=1, groups=1, relu=True):
    conv = M.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return M.Sequential(conv, M.BatchNorm2d(outputs), M.ReLU() if relu else M.Identity())


class Bottleneck(M.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.body = M.Sequential(
            conv_bn(inputs, width),
            conv_bn(width, width, 3, stride),
            conv_bn(width, 4 * width, relu=False),
        )
        same = inputs == 4 * width and stride == 1
        self.skip = M.Identity() if same else conv_bn(inputs, 4 * width, 1, stride, relu=False)

    def forward(self, x):
        return F.relu(self.body(x) + self.skip(x))


class ShuffleUnit(M.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        half = outputs // 2
        self.stride = stride
        self.right = M.Sequential(
            conv_bn(inputs if stride == 2 else half, half),
            conv_bn(half, half, 3, stride, half, relu=False),
            conv_bn(half, half),
        )
        if stride == 2:
            self.left = M.Sequential(
                conv_bn(inputs, inputs, 3, 2, inputs, relu=False), conv_bn(inputs, half)
            )

    def forward(self, x):
        left, right = (self.left(x), x) if self.stride == 2 else F.split(x, 2, axis=1)
        y = F.concat([left, self.right(right)], 1)
        n, c, h, w = (y.shape[axis] for axis in range(4))
        return y.reshape(n, 2, c // 2, h, w).transpose(0, 2, 1, 3, 4).reshape(n, c, h, w)


class Classifier(M.Module):
    def __init__(self, layers, features, classes):
        super().__init__()
        self.layers = M.Sequential(*layers)
        self.head = M.Linear(features, classes)

    def forward(self, x):
        return self.head(F.flatten(F.adaptive_avg_pool2d(self.layers(x), 1), 1))


def resnet(depths, width, classes):
    layers, channels = [conv_bn(3, width, 7, 2), M.MaxPool2d(3, 2, 1)], width
    for stage, depth in enumerate(depths):
        for block in range(depth):
            layers.append(Bottleneck(channels, width << stage, 2 if stage and not block else 1))
            channels = 4 * width << stage
    return Classifier(layers, channels, classes)


def shufflenet(depths, widths, classes):
    layers = [conv_bn(3, widths[0], 3, 2), M.MaxPool2d(3, 2, 1)]
    for depth, inputs, outputs in zip(depths, widths, widths[1:], strict=False):
        layers.append(ShuffleUnit(inputs, outputs, 2))
        layers += [ShuffleUnit(outputs, outputs, 1) for _ in range(depth - 1)]
    return Classifier([*layers, conv_bn(*widths[-2:])], widths[-1], classes)


class UNet(M.Module):
    def __init__(self, width):
        super().__init__()
        self.down = [conv_bn(i, o, 3) for i, o in [(3, width), (width, width), (width, 2 * width)]]
        self.transposed = M.ConvTranspose2d(2 * width, width, 2, 2)
        self.up = [conv_bn(2 * width, width, 3), M.Conv2d(2 * width, 2, 1)]

    def forward(self, x):
        top = self.down[0](x)
        middle = self.down[1](F.max_pool2d(top, 2))
        bottom = self.down[2](F.avg_pool2d(middle, 2))
        y = self.up[0](F.concat([middle, self.transposed(bottom)], 1))
        return self.up[1](F.concat([top, F.vision.interpolate(y, scale_factor=2)], 1))


class TransformerBlock(M.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.depth = heads, width // heads
        self.norms = [M.LayerNorm(width), M.LayerNorm(width)]
        self.qkv, self.out = M.Linear(width, 3 * width), M.Linear(width, width)
        self.mlp = M.Sequential(M.Linear(width, 4 * width), M.GELU(), M.Linear(4 * width, width))

    def forward(self, x):
        qkv = self.qkv(self.norms[0](x)).reshape(x.shape[0], x.shape[1], 3, self.heads, self.depth)
        q, k, v = (qkv[:, :, i].transpose(0, 2, 1, 3) for i in range(3))
        weights = F.softmax(F.matmul(q, k, transpose_b=True) * self.depth**-0.5, -1)
        x = x + self.out(F.matmul(weights, v).transpose(0, 2, 1, 3).reshape(x.shape))
        return x + self.mlp(self.norms[1](x))


def local_network(side, width):
    """After the face recognisers that made these layers known."""
    layers = [
        conv_bn(3, width, 3, 2),
        M.LocalConv2d(width, width, side // 2, side // 2, 3, 1, 1, groups=2),
        M.ReLU(),
        M.LocalConv2d(width, 2 * width, side // 2, side // 2, 3, 2, 1, groups=2),
        M.ReLU(),
    ]
    return Classifier(layers, 2 * width, 10)


def every_filter():
    """A first, a dense, a grouped and a depthwise layer, which blocked layouts arrange apart."""
    layers = [(3, 8, 3, 2), (8, 16, 1), (16, 16, 1, 1, 2), (16, 16, 3, 2, 16)]
    return M.Sequential(*(conv_bn(*layer) for layer in layers), M.MaxPool2d(2))


def _seed(network):
    """Gives every weight a value that matters, and keeps the activations near 1."""
    for module in network.modules():
        weight = getattr(module, "weight", None)
        if isinstance(module, M.BatchNorm2d):
            module.running_mean[...] = 0.1 * normal(*weight.shape)
            module.running_var[...] = uniform(0.8, 1.5, *weight.shape)
        if isinstance(module, M.BatchNorm2d | M.LayerNorm):
            weight[...] = uniform(0.8, 1.2, *weight.shape)
        elif weight is not None:
            outputs = getattr(module, "out_channels", None) or module.out_features
            places = np.prod(weight.shape[1:3]) if isinstance(module, M.LocalConv2d) else 1
            weight[...] = normal(*weight.shape) * (outputs * places / weight.size) ** 0.5
        if getattr(module, "bias", None) is not None:
            module.bias[...] = 0.1 * normal(*module.bias.shape)


def _case(network, shapes, forms):
    _seed(network)
    network.eval()
    return Case(lambda x: {"y": network(x)}, [{"x": normal(*shape)} for shape in shapes], forms)


_SMALL_IMAGES = [(1, 3, 16, 16), (3, 3, 20, 12)]
_IMAGES = [(1, 3, 224, 224), (2, 3, 160, 192)]

_LAYOUT_FORMS = {"v2": {}} | {k: {f"enable_{k}": True} for k in ("hwcd4", "nchw44", "nchw88")}

SMALL = {
    "resnet": lambda: _case(resnet([1], 8, 5), _SMALL_IMAGES, FLOAT_FORMS),
    "filter_layouts": lambda: _case(every_filter(), _SMALL_IMAGES, _LAYOUT_FORMS),
    "shufflenet": lambda: _case(shufflenet([2], [8, 16, 8], 5), _SMALL_IMAGES, FLOAT_FORMS),
    "unet": lambda: _case(UNet(8), _SMALL_IMAGES, FLOAT_FORMS),
    "transformer": lambda: _case(TransformerBlock(8, 2), [(2, 5, 8), (3, 7, 8)], USUAL_FORMS),
    "group_local": lambda: _case(local_network(8, 4), [(1, 3, 8, 8), (3, 3, 8, 8)], USUAL_FORMS),
}
FULL = {
    "resnet": lambda: _case(resnet([3, 4, 6, 3], 64, 1000), _IMAGES, FLOAT_FORMS),
    "shufflenet": lambda: _case(
        shufflenet([4, 8, 4], [24, 116, 232, 464, 1024], 1000), _IMAGES, FLOAT_FORMS
    ),
    "unet": lambda: _case(UNet(32), [(1, 3, 96, 96), (2, 3, 64, 80)], FLOAT_FORMS),
    "transformer": lambda: _case(
        TransformerBlock(256, 4), [(2, 64, 256), (1, 100, 256)], USUAL_FORMS
    ),
    "group_local": lambda: _case(
        local_network(32, 32), [(1, 3, 32, 32), (8, 3, 32, 32)], USUAL_FORMS
    ),
}
