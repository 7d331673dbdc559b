"""Tells a file's type from its content."""

import json
from pathlib import Path

import numpy as np

from examples.models.job import Answer, Job
from test.zoo.engines import Engine
from test.zoo.published import from_package


def magika(folder: Path) -> Job:
    home = from_package(folder, "magika") / "models/standard_v3_3"
    labels = json.loads((home / "config.min.json").read_text())["target_labels_space"]
    content = Path(json.__file__).with_name("decoder.py").read_bytes()
    inputs = {"bytes": np.array([list(content[:1024] + content[-1024:])], np.int32)}

    def run(model: Engine) -> Answer:
        [scores] = model(inputs).values()
        return Answer(labels[scores.argmax()], {"scores": scores})

    return Job([home / "model.onnx"], run)
