"""Speaks a sentence."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from examples.models.job import Answer, Job
from test.zoo.engines import Engine, open_onnx_runtime
from test.zoo.inputs import Arrays
from test.zoo.published import from_hub

# "Hello world, this is a test."
PHONEMES = "həlˈoʊ wˈɜːld, ðɪs ɪz ɐ tˈɛst."  # noqa: RUF001
PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
PIPER_RATE = 22050
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
KOKORO_RATE = 24000


def spoken(sound: NDArray[Any], rate: int) -> Answer:
    return Answer(f"{sound.size / rate:.2f} s of speech", {"sound": sound.ravel()})


def piper(folder: Path) -> Job:
    numbers = json.loads(from_hub(PIPER[0], PIPER[1] + ".json").read_text())["phoneme_id_map"]
    ids = [numbers[symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    inputs = {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        # The sound's noise, the length, and the durations' noise. Without noise, runs compare.
        "scales": np.array([0, 1, 0], np.float32),
    }
    return Job([from_hub(*PIPER)], lambda voice: spoken(voice(inputs)["output"], PIPER_RATE))


def kokoro_inputs() -> Arrays:
    """In a voice drawn from a seed."""
    numbers = json.loads(from_hub(KOKORO, "tokenizer.json").read_text())["model"]["vocab"]
    return {
        "input_ids": np.array([[numbers[symbol] for symbol in f"${PHONEMES}$"]]),
        "style": np.random.default_rng(0).standard_normal((1, 256), np.float32) / 10,
        "speed": np.ones(1, np.float32),
    }


def kokoro(folder: Path) -> Job:
    inputs = kokoro_inputs()

    def run(voice: Engine) -> Answer:
        return spoken(voice(inputs)["waveform"], KOKORO_RATE)

    # Its noise is the phase of frequencies that hold only rounding errors, and has no switch.
    return Job([from_hub(KOKORO, "onnx/model.onnx")], run, chaotic=True)


@functools.cache
def recording(folder: Path) -> NDArray[Any]:
    """The sentence from Piper in ONNX Runtime, after half a second of silence, at 16 kHz."""
    job = piper(folder)
    sound = job.run(open_onnx_runtime(job.files[0], 1)).arrays["sound"]
    times = np.arange(0, sound.size, PIPER_RATE / 16000)
    return np.pad(np.interp(times, np.arange(sound.size), sound), (8000, 0)).astype(np.float32)
