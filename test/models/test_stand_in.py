"""Other projects' own code gives the same results on tiercel.onnxruntime as on ONNX Runtime."""

import json

import numpy as np
import pytest

from test.zoo import libraries
from test.zoo.libraries import Program

# The models are named and hold their alphabet, so nothing is downloaded.
RAPIDOCR = """
import onnxruntime, pathlib, rapidocr
from PIL import Image, ImageDraw, ImageFont

page = Image.new("RGB", (480, 160), "white")
text = "Peregrine falcon\\n390 km per hour"
ImageDraw.Draw(page).text((20, 20), text, "black", ImageFont.load_default(40), spacing=24)
models = pathlib.Path(rapidocr.__file__).with_name("models")
stages = "Det", "Cls", "Rec"
paths = {f"{s}.model_path": str(*models.glob(f"*_{s.lower()}_*.onnx")) for s in stages}
recognizer = onnxruntime.InferenceSession(paths["Rec.model_path"])
assert "character" in recognizer.get_modelmeta().custom_metadata_map
def work():
    read = rapidocr.RapidOCR(params=paths)(page)
    return {"lines": read.txts, "scores": read.scores, "boxes": read.boxes.tolist()}
"""

SILERO_VAD = """
import silero_vad, torch

# A second of silence, then two of a gliding voice-like buzz.
time = torch.arange(48_000) / 16_000
phase = 2 * torch.pi * (110 * time + 12 * torch.sin(5 * time))
formant = 5 + 2 * torch.sin(9 * time)
harmonics = sum(torch.sin(k * phase) / (1 + (k - formant) ** 2) for k in range(1, 20))
sound = 0.1 * harmonics * (time > 1) * torch.sin(8 * time).abs()
model = silero_vad.load_silero_vad(onnx=True)
def work():
    result = {n: model.audio_forward(sound[::n], 16_000 // n).tolist() for n in (1, 2)}
    return result | {"speech": silero_vad.get_speech_timestamps(sound, model)}
"""


@pytest.fixture(autouse=True)
def on_the_cpu(pytestconfig):
    if pytestconfig.getoption("device") != "cpu":
        pytest.skip("these projects choose the CPU themselves")


@pytest.fixture
def folder(pytestconfig):
    return pytestconfig.getoption("folder")


def run_on_both(program):
    def run(stands_in):
        with program.start("print(json.dumps(work()))", stands_in) as process:
            return json.loads(process.communicate()[0].splitlines()[-1])

    return run(True), run(False)


def test_rapidocr_reads_a_page():
    ours, theirs = run_on_both(Program(RAPIDOCR))
    assert ours["lines"] == theirs["lines"] == ["Peregrine falcon", "390 km per hour"]
    assert ours["boxes"] == theirs["boxes"]
    np.testing.assert_allclose(ours["scores"], theirs["scores"], atol=1e-4)


def test_silero_vad_carries_its_state_from_chunk_to_chunk():
    ours, theirs = run_on_both(Program(SILERO_VAD))
    assert ours.pop("speech") == theirs.pop("speech")
    for step, probabilities in theirs.items():
        assert np.ptp(probabilities) > 0.1
        np.testing.assert_allclose(ours[step], probabilities, atol=1e-4)


@pytest.mark.parametrize("library", [libraries.fastembed, libraries.sentence_transformers])
def test_a_library_embeds(folder, library):
    ours, theirs = run_on_both(library(folder, libraries.TEXTS, batch=2))
    assert np.shape(ours) == (3, 384)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("binds", [False, True])
def test_optimum_generates_with_and_without_a_binding(folder, binds):
    ours, theirs = run_on_both(libraries.optimum(folder, tokens=8, binds=binds))
    assert ours["tokens"] == theirs["tokens"]
    np.testing.assert_allclose(ours["logits"], theirs["logits"], rtol=1e-5)


def test_insightface_finds_and_embeds_faces(folder):
    ours, theirs = run_on_both(libraries.insightface(folder, layers=0))
    assert np.shape(ours) == (3, 20)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
