"""Other projects' own code gives the same results on tiercel.onnxruntime as on ONNX Runtime."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from test.zoo.catalog import PUBLISHED_MINILM
from test.zoo.hub_exports import optimum_export, optimum_packages
from test.zoo.published import unpack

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
read = rapidocr.RapidOCR(params=paths)(page)
result = {"lines": read.txts, "scores": read.scores, "boxes": read.boxes.tolist()}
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
result = {n: model.audio_forward(sound[::n], 16_000 // n).tolist() for n in (1, 2)}
result["speech"] = silero_vad.get_speech_timestamps(sound, model)
"""

TEXTS = [
    "A tiercel is a male falcon.",
    "Hawks",
    "The peregrine dives at 390 km per hour, they say.",
]

FASTEMBED = """
from fastembed import TextEmbedding

name = "sentence-transformers/all-MiniLM-L6-v2"
model = TextEmbedding(name, specific_model_path=folder, threads=2)
result = [vector.tolist() for vector in model.embed(texts, batch_size=2)]
"""

SENTENCE_TRANSFORMERS = """
from sentence_transformers import SentenceTransformer

result = SentenceTransformer(folder, backend="onnx").encode(texts, batch_size=2).tolist()
"""

OPTIMUM = """
from optimum.onnxruntime import ORTModelForCausalLM
from transformers import AutoTokenizer

prompt = AutoTokenizer.from_pretrained(folder)("The fastest bird is", return_tensors="pt")
result = []
for binds in (False, True):
    model = ORTModelForCausalLM.from_pretrained(folder, use_io_binding=binds)
    tokens = model.generate(**prompt, max_new_tokens=8, do_sample=False)
    result.append({"tokens": tokens.tolist(), "logits": model(**prompt).logits[0, -1].tolist()})
"""

INSIGHTFACE = """
import pickle, skimage.data
from insightface.app import FaceAnalysis

app = FaceAnalysis("seeded", folder)
app.prepare(ctx_id=-1, det_size=(128, 128))
recognition = app.models["recognition"]
recognition.session = pickle.loads(pickle.dumps(recognition.session))
faces = app.get(skimage.data.astronaut(), max_num=3)
result = [[*face.bbox.tolist(), *face.normed_embedding.tolist()] for face in faces]
"""


@pytest.fixture(autouse=True)
def on_the_cpu(pytestconfig):
    if pytestconfig.getoption("device") != "cpu":
        pytest.skip("these projects choose the CPU themselves")


@pytest.fixture
def folder(pytestconfig):
    return pytestconfig.getoption("folder")


@pytest.fixture
def minilm(tmp_path):
    """The published export, laid out as both libraries expect."""
    from huggingface_hub import hf_hub_download

    texts = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
    for name in [PUBLISHED_MINILM[1], *texts]:
        (tmp_path / os.path.basename(name)).symlink_to(hf_hub_download(PUBLISHED_MINILM[0], name))
    return str(tmp_path)


def run_on_both(script, packages=(), **variables):
    path = os.pathsep.join([*map(str, packages), os.environ["PYTHONPATH"]])

    def run(prelude):
        whole = f"import json\n{prelude}\nglobals().update({variables!r})\n{script}"
        command = [sys.executable, "-c", f"{whole}\nprint(json.dumps(result))"]
        output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path})
        return json.loads(output.splitlines()[-1])

    return run("import tiercel.onnxruntime; tiercel.onnxruntime.install()"), run("")


def test_rapidocr_reads_a_page():
    ours, theirs = run_on_both(RAPIDOCR)
    assert ours["lines"] == theirs["lines"] == ["Peregrine falcon", "390 km per hour"]
    assert ours["boxes"] == theirs["boxes"]
    np.testing.assert_allclose(ours["scores"], theirs["scores"], atol=1e-4)


def test_silero_vad_carries_its_state_from_chunk_to_chunk():
    ours, theirs = run_on_both(SILERO_VAD)
    assert ours.pop("speech") == theirs.pop("speech")
    for step, probabilities in theirs.items():
        assert np.ptp(probabilities) > 0.1
        np.testing.assert_allclose(ours[step], probabilities, atol=1e-4)


def test_fastembed_embeds(folder, minilm):
    needs = "loguru==0.7.*", "mmh3==5.*", "py-rust-stemmers==0.1.*"
    packages = [unpack(folder / "fastembed-0.9.1", "fastembed==0.9.1", *needs)]
    ours, theirs = run_on_both(FASTEMBED, packages, folder=minilm, texts=TEXTS)
    assert np.shape(ours) == (3, 384)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_sentence_transformers_embeds(folder, minilm):
    library = unpack(folder / "sentence-transformers-5.7.0", "sentence-transformers==5.7.0")
    packages = [library, optimum_packages(folder)]
    ours, theirs = run_on_both(SENTENCE_TRANSFORMERS, packages, folder=minilm, texts=TEXTS)
    assert np.shape(ours) == (3, 384)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_optimum_generates_with_and_without_a_binding(folder):
    export = optimum_export("distilbert/distilgpt2", "text-generation-with-past", folder)
    both = run_on_both(OPTIMUM, [optimum_packages(folder)], folder=str(export))
    for ours, theirs in zip(*both, strict=True):
        assert ours["tokens"] == theirs["tokens"]
        np.testing.assert_allclose(ours["logits"], theirs["logits"], rtol=1e-5)


def write_face_models(folder):
    """Seeded models with the inputs and outputs of SCRFD and ArcFace."""
    import onnx.parser

    random = np.random.default_rng(0)

    def write(name, graph, shapes):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
        for key, shape in shapes.items():
            weights = random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
            model.graph.initializer.append(onnx.numpy_helper.from_array(weights, key))
        onnx.save(model, folder / name)

    kinds = {"Sigmoid": 1, "Exp": 4, "Tanh": 10}  # Scores, boxes and landmarks.
    heads = [(f"{op}{s}", op, width, s) for op, width in kinds.items() for s in (8, 16, 32)]
    outputs = ", ".join(f"float[?, {width}] {name}" for name, _, width, _ in heads)
    nodes = "".join(
        f"""c{name} = Conv <strides = [{stride}, {stride}]> (x, w{name})
        t{name} = Transpose <perm = [0, 2, 3, 1]> (c{name})
        s{name} = Constant <value_ints = [-1, {width}]> ()
        r{name} = Reshape(t{name}, s{name})
        {name} = {op}(r{name})
        """
        for name, op, width, stride in heads
    )
    shapes = {f"w{name}": (2 * width, 3, stride, stride) for name, _, width, stride in heads}
    folder.mkdir(parents=True)
    write("detector.onnx", f"g (float[1, 3, ?, ?] x) => ({outputs}) {{ {nodes} }}", shapes)
    graph = "g (float[n, 3, 112, 112] x) => (float[n, 16] y) { c = Conv(x, w)\n y = Flatten(c) }"
    write("recognizer.onnx", graph, {"w": (16, 3, 112, 112)})


def test_insightface_finds_and_embeds_faces(folder, tmp_path):
    write_face_models(tmp_path / "models/seeded")
    packages = [unpack(folder / "insightface-2.1", "insightface==2.1")]
    ours, theirs = run_on_both(INSIGHTFACE, packages, folder=str(tmp_path))
    assert np.shape(ours) == (3, 20)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
