"""Models as their makers, converters and quantisers publish them, beside ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from tools.models import published
from tools.models.catalog import PUBLISHED_MINILM
from tools.models.engines import FP32_TOLERANCE, open_onnx_runtime, open_tiercel, relative_errors

# How many times ONNX Runtime's error against the fp32 model Tiercel's may be.
LOWERED_ERROR_RATIO = 1.5


@pytest.fixture(scope="module")
def package(pytestconfig, weights):
    if weights != "real":
        pytest.skip("needs downloads")
    return lambda name: published.from_package(pytestconfig.getoption("folder"), name)


@pytest.fixture
def engines(pytestconfig, package):
    device = pytestconfig.getoption("device")
    return lambda path: (open_tiercel(path, 1, device), open_onnx_runtime(path, 1))


@pytest.fixture
def agreed(engines, record_property):
    """Runs both engines, and gives our outputs if they are the same."""

    def run(path, inputs):
        found, expected = (engine(inputs) for engine in engines(path))
        error = max(relative_errors(found, expected).values())
        record_property("error", f"{error:.1e}")
        assert error <= FP32_TOLERANCE
        return next(iter(found.values()))

    return run


def halved(source, target):
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = convert_float_to_float16(onnx.load(source), keep_io_types=True)
    OnnxModel(model).topological_sort()
    onnx.save(model, target)
    return target


def four_bit(source, target):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))
    return target


def eight_bit(source, target):
    return published.from_hub(published.MINILM, "onnx/model_quantized.onnx")


@pytest.mark.parametrize("lower", [eight_bit, halved, four_bit])
def test_lowered_minilm(engines, tmp_path, record_property, lower):
    source, inputs = published.from_hub(*PUBLISHED_MINILM), published.sentences()
    exact = open_onnx_runtime(source, 1)(inputs)
    ours, theirs = (
        max(relative_errors(engine(inputs), exact).values())
        for engine in engines(lower(source, tmp_path / "lowered.onnx"))
    )
    record_property("error", f"{ours:.2e}, ONNX Runtime {theirs:.2e}")
    assert ours <= LOWERED_ERROR_RATIO * theirs


def test_minilm_from_onnx_runtimes_optimizer(agreed, tmp_path):
    from onnxruntime.transformers.optimizer import optimize_model

    source = str(published.from_hub(*PUBLISHED_MINILM))
    fused = optimize_model(source, "bert", num_heads=12, hidden_size=384, opt_level=0)
    assert any(node.domain == "com.microsoft" for node in fused.nodes())
    fused.save_model_to_file(str(tmp_path / "fused.onnx"))
    agreed(tmp_path / "fused.onnx", published.sentences())


def test_piper_speaks(agreed):
    sound = agreed(published.from_hub(*published.PIPER), published.piper_inputs())
    assert 1 < sound.size / published.PIPER_RATE < 4


@pytest.mark.parametrize("name", ["silero_vad.onnx", "silero_vad_16k_op15.onnx"])
def test_silero_hears_speech(engines, package, name):
    sound = published.speech()

    def listen(engine):
        state, chances = np.zeros((2, 1, 128), np.float32), []
        for start in range(0, sound.size - 576, 512):
            chunk = sound[None, start : start + 576]
            chance, state = engine({"input": chunk, "state": state, "sr": np.array(16000)}).values()
            chances.append(chance.item())
        return {"chances": np.array(chances)}

    found, expected = map(listen, engines(package("silero_vad") / "data" / name))
    assert relative_errors(found, expected)["chances"] <= FP32_TOLERANCE
    assert found["chances"][:10].max() < 0.1 and found["chances"].max() > 0.9


def test_whisper_writes_what_it_hears(engines, agreed):
    features = {"input_features": published.whisper_features(published.speech())}
    encoded = agreed(published.from_hub(published.WHISPER, "onnx/encoder_model.onnx"), features)
    decoders = engines(published.from_hub(published.WHISPER, "onnx/decoder_model_merged.onnx"))
    (text, logits), (wanted_text, wanted) = (published.transcribe(d, encoded) for d in decoders)
    assert text == wanted_text and "this is a test" in text.lower()
    assert relative_errors({"y": logits}, {"y": wanted})["y"] <= FP32_TOLERANCE


def test_magika_knows_python(agreed, package):
    folder = package("magika") / "models/standard_v3_3"
    content = Path(__file__).read_bytes()
    features = np.array([list(content[:1024] + content[-1024:])], np.int32)
    scores = agreed(folder / "model.onnx", {"bytes": features})
    labels = json.loads((folder / "config.min.json").read_text())["target_labels_space"]
    assert labels[scores.argmax()] == "python"


def test_ocr_finds_text(agreed, package):
    path = package("rapidocr") / "models/PP-OCRv6_det_small.onnx"
    rows = agreed(path, {"x": published.printed("Tiercel", 160, 192)})[0, 0].max(1)
    assert rows[80] > 0.9 and rows[:40].max() < 0.1


def test_ocr_tells_which_way_is_up(agreed, package):
    path = package("rapidocr") / "models/ch_ppocr_mobile_v2.0_cls_mobile.onnx"
    upright = published.printed("Which way up", 48, 192)
    turned = agreed(path, {"x": np.concatenate([upright, upright[..., ::-1, ::-1]])})
    assert turned.argmax(1).tolist() == [0, 1]


def test_ocr_reads_text(agreed, package):
    path = package("rapidocr") / "models/PP-OCRv6_rec_small.onnx"
    best = agreed(path, {"x": published.printed("Tiercel 2048", 48, 224)})[0].argmax(1)
    notes = {note.key: note.value for note in onnx.load(path).metadata_props}
    characters = ["", *notes["character"].splitlines(), " "]
    text = "".join(characters[i] for i in best[np.diff(best, prepend=0) != 0])
    assert text.strip() == "Tiercel 2048"


@pytest.mark.parametrize("ensemble", ["RandomForestClassifier", "GradientBoostingClassifier"])
def test_a_scikit_learn_pipeline(engines, package, tmp_path, monkeypatch, ensemble):
    monkeypatch.syspath_prepend(package("skl2onnx").parent)
    import sklearn.ensemble
    from skl2onnx import to_onnx
    from sklearn.datasets import load_wine
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x, y = load_wine(return_X_y=True)
    x = x.astype(np.float32)
    x[::7, 3] = np.nan
    trees = getattr(sklearn.ensemble, ensemble)(n_estimators=20, random_state=0)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), trees)
    pipeline.fit(x, np.array(["barolo", "grignolino", "barbera"])[y])
    onnx.save(to_onnx(pipeline, x[:1]), tmp_path / "wine.onnx")
    found, expected = (engine({"X": x}) for engine in engines(tmp_path / "wine.onnx"))
    assert list(found["output_label"]) == list(expected["output_label"])
    assert found["output_probability"] == [
        pytest.approx(row, abs=1e-6) for row in expected["output_probability"]
    ]
