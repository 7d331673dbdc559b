"""Exports a locally connected layer from PyTorch as ai.tiercel.LocalConv, and runs it.

./dev python --models examples/local_conv/export.py local.onnx
"""

import sys

import numpy as np
import torch

import tiercel


def local_conv(x: torch.Tensor, weight: torch.Tensor, stride: int, pad: int) -> torch.Tensor:
    """x is [N, C, H, W], and weight [G, tiles down, tiles across, C / G, K, K, O / G]."""
    groups, down, across, depth, size, _, filters = weight.shape
    height, width = ((side + 2 * pad - size) // stride + 1 for side in x.shape[2:])
    if torch.onnx.is_in_onnx_export():
        return torch.onnx.ops.symbolic(
            "ai.tiercel::LocalConv",
            (x, weight),
            {"strides": [stride] * 2, "pads": [pad] * 4},
            dtype=x.dtype,
            shape=(x.shape[0], groups * filters, height, width),
            version=1,
        )
    windows = torch.nn.functional.unfold(x, size, padding=pad, stride=stride)
    tiles = windows.view(-1, groups, depth * size**2, down, height // down, across, width // across)
    sums = torch.einsum("ngkaybx,gabko->ngoaybx", tiles, weight.flatten(3, 5))
    return sums.reshape(-1, groups * filters, height, width)


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = torch.nn.Conv2d(3, 8, 3, padding=1)
        self.weight = torch.nn.Parameter(torch.randn(2, 16, 16, 4, 3, 3, 8) / 6)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return local_conv(self.stem(x).relu(), self.weight, stride=2, pad=1).relu()


def main(path: str) -> None:
    network, x = Network().eval(), torch.randn(2, 3, 32, 32)
    torch.onnx.export(network, (x,), path, input_names=["x"], output_names=["y"], verbose=False)
    found = tiercel.load(path).run({"x": x.numpy()})["y"]
    np.testing.assert_allclose(found, network(x).detach().numpy(), atol=1e-4)
    print(f"{path} gives PyTorch's results")


if __name__ == "__main__":
    main(sys.argv[1])
