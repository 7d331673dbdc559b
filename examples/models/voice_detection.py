"""Finds the speech in a stream of sound, 32 ms at a time."""

from pathlib import Path

import numpy as np

from examples.models.job import Answer, Job
from examples.models.text_to_speech import recording
from test.zoo.engines import Engine
from test.zoo.published import from_package

RATE = 16000
CHUNK = 512
# The model also sees the end of the chunk before.
CONTEXT = 64


def silero(folder: Path, name: str = "silero_vad.onnx") -> Job:
    sound = np.pad(recording(folder), (CONTEXT, 0))

    def run(model: Engine) -> Answer:
        state, chances = np.zeros((2, 1, 128), np.float32), []
        for start in range(0, sound.size - CHUNK - CONTEXT, CHUNK):
            chunk = sound[None, start : start + CONTEXT + CHUNK]
            chance, state = model({"input": chunk, "state": state, "sr": np.array(RATE)}).values()
            chances.append(chance.item())
        times = np.flatnonzero(np.array(chances) > 0.5) * CHUNK / RATE
        text = f"speech from {times[0]:.1f} s to {times[-1]:.1f} s" if times.size else "silence"
        return Answer(text, {"chances": np.array(chances), "state": state})

    return Job([from_package(folder, "silero_vad") / "data" / name], run)
