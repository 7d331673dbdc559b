"""Trains the demo's digit classifier; writes digits.onnx, labels.txt and samples/ beside it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

HERE = Path(__file__).parent
NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SIZE = 8
IMAGE_SIZE = 64
EPOCHS = 30


def to_image(ink: NDArray[Any]) -> Image.Image:
    """Draws 8x8 ink counts (0 to 16) dark on white, large enough to look at."""
    grey = np.round(255 * (1 - ink / 16)).astype(np.uint8)
    return Image.fromarray(grey).resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.NEAREST)


def to_batch(inks: NDArray[Any]) -> torch.Tensor:
    """Gives what `tiercel run` makes of the images by default."""
    small = [to_image(ink).resize((SIZE, SIZE), Image.Resampling.BILINEAR) for ink in inks]
    return torch.from_numpy(np.stack([np.asarray(image) for image in small]))[:, None] / 255


def block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def train(pixels: torch.Tensor, digits: torch.Tensor) -> nn.Module:
    network = nn.Sequential(
        block(1, 16),
        block(16, 32),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(32 * (SIZE // 2) ** 2, len(NAMES)),
    )
    optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(digits)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(pixels[rows]), digits[rows]).backward()
            optimizer.step()
        schedule.step()
    return network.eval()


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    train_inks, test_inks, train_digits, test_digits = train_test_split(
        data.images, data.target, test_size=0.2, stratify=data.target, random_state=0
    )
    network = train(to_batch(train_inks), torch.from_numpy(train_digits))
    test_pixels = to_batch(test_inks)
    correct = (network(test_pixels).argmax(1).numpy() == test_digits).sum()
    print(f"{correct} of {len(test_digits)} held-out digits are named correctly")

    torch.onnx.export(
        network,
        (test_pixels[:2],),
        HERE / "digits.onnx",
        input_names=["input"],
        output_names=["logits"],
        dynamic_axes={"input": {0: "batch"}, "logits": {0: "batch"}},
        dynamo=False,
    )
    (HERE / "labels.txt").write_text("\n".join(NAMES) + "\n")
    (HERE / "samples").mkdir(exist_ok=True)
    for digit, name in enumerate(NAMES):
        first_held_out = test_inks[test_digits == digit][0]
        to_image(first_held_out).save(HERE / "samples" / f"{name}.png")


if __name__ == "__main__":
    main()
