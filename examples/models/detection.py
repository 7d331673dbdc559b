"""Finds the objects in a photograph."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from examples.models.job import Answer, Job
from test.zoo.engines import Engine
from test.zoo.faster_rcnn import export_faster_rcnn
from test.zoo.hub_exports import optimum_export
from test.zoo.published import kept


def cat() -> NDArray[Any]:
    """[3, 300, 451], from 0 to 1."""
    from skimage.data import chelsea

    return np.ascontiguousarray(chelsea().transpose(2, 0, 1), np.float32) / 255


def detr(folder: Path) -> Job:
    export = optimum_export("facebook/detr-resnet-50", "object-detection", folder)
    labels = json.loads((export / "config.json").read_text())["id2label"]
    statistics = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
    mean, deviation = statistics[..., None, None]
    pixels = ((cat() - mean) / deviation)[None]
    height, width = pixels.shape[2:]
    inputs = {"pixel_values": pixels}

    def run(model: Engine) -> Answer:
        outputs = model(inputs)
        centres = outputs["pred_boxes"][0, :, :2] * (width, height)
        # The last class, "no object", has no label.
        found = [
            f"{labels[str(best)]} at {x:.0f}, {y:.0f}"
            for best, (x, y) in zip(outputs["logits"][0].argmax(1), centres, strict=True)
            if str(best) in labels
        ]
        return Answer("; ".join(found), outputs)

    return Job([export / "model.onnx"], run)


def faster_rcnn(folder: Path) -> Job:
    """Its weights are seeded, so its boxes mean nothing."""
    inputs = {"picture": cat()}

    def run(model: Engine) -> Answer:
        outputs = model(inputs)
        return Answer(f"boxes of the classes {outputs['labels'].tolist()}", outputs)

    return Job([kept(folder / "faster_rcnn.onnx", export_faster_rcnn)], run)
