"""The real models of examples/models give ONNX Runtime's answers, and sensible ones."""

import re
from dataclasses import replace

import onnx
import pytest

import tiercel
from examples.models import EXAMPLES, detection, embeddings, text_to_speech, voice_detection
from examples.models.comparison import compare
from test.zoo.catalog import PUBLISHED_MINILM
from test.zoo.engines import FP32_TOLERANCE, open_onnx_runtime, open_tiercel, relative_errors
from test.zoo.published import from_hub

FALCON = "A falcon stoops.*"
ANSWERS = {
    "whisper": "Hello world, this is a test.",
    "wav2vec2": ".* WORLD THIS IS A TEST",
    "distilgpt2": " United States.*",
    "t5": "Der Falken? ist der schnellste Vogel der Welt.",
    "smollm2": "The capital of France is Paris.*",
    "piper": r"2\.\d+ s of speech",
    "kokoro": r"2\.\d+ s of speech",
    "detr": r"(.*; )?cat at 2\d\d, 1\d\d.*",
    "faster_rcnn": r"boxes of the classes \[\d.*",
    "minilm_fp16": FALCON,
    "minilm_int8": FALCON,
    "minilm_int4": FALCON,
    "silero": r"speech from 0\.5 s to 2\.\d s",
    "ocr_detector": "3 lines",
    "ocr_orientation": "upright, upside down",
    "ocr_recogniser": "Tiercel reads 2048",
    "magika": "python",
    "random_forest": r"17\d of 178 right",
    "boosted_trees": r"1[67]\d of 178 right",
}


@pytest.fixture(scope="module")
def folder(pytestconfig, weights):
    if weights != "real":
        pytest.skip("needs downloads")
    return pytestconfig.getoption("folder")


@pytest.fixture
def open_ours(pytestconfig):
    return lambda path: open_tiercel(path, 1, pytestconfig.getoption("device"))


def open_theirs(path):
    return open_onnx_runtime(path, 1)


@pytest.fixture
def agreed(open_ours, record_property):
    """Runs a job in both engines, and gives the text if they agree."""

    def run(job):
        found = compare(job, [*map(open_ours, job.files)], [*map(open_theirs, job.files)])
        record_property("error", found.describe_error())
        assert found.agrees, found
        return found.text

    return run


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(agreed, folder, name):
    assert re.fullmatch(ANSWERS[name], agreed(EXAMPLES[name](folder)), re.DOTALL)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_tier_file_is_hardly_larger_than_its_source(folder, tmp_path, name, record_property):
    target = tmp_path / "model.tier"
    for source in EXAMPLES[name](folder).files:
        tiercel.convert(source, target)
        # External data is named after its model.
        size = sum(file.stat().st_size for file in source.parent.glob(f"{source.name}*"))
        ratio = target.stat().st_size / size
        target.unlink()
        record_property(source.name, f"{ratio:.2f}")
        assert ratio <= 1.1


@pytest.mark.parametrize(
    ("name", "kernel"), [("boosted_trees", "trees.walks"), ("faster_rcnn", "roi_pool.boxes")]
)
def test_a_rare_operator_that_takes_the_time_has_a_cpu_kernel(folder, name, kernel):
    job = EXAMPLES[name](folder)
    session = tiercel.load(job.files[0], threads=1).session()
    job.run(session.run)
    assert kernel in {step.kernel for step in session.steps}


def test_silero_without_its_outer_if(agreed, folder):
    text = agreed(voice_detection.silero(folder, "silero_vad_16k_op15.onnx"))
    assert re.fullmatch(ANSWERS["silero"], text)


def test_faster_rcnn_on_a_tall_picture(agreed, folder):
    job = detection.faster_rcnn(folder)
    tall = {"picture": detection.cat()[:, :, 100:300].copy()}
    text = agreed(replace(job, run=lambda model: job.run(lambda _: model(tall))))
    assert re.fullmatch(ANSWERS["faster_rcnn"], text)


def test_minilm_from_onnx_runtimes_optimizer_and_quantizer(agreed, folder, tmp_path):
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    source = str(from_hub(*PUBLISHED_MINILM))
    fused = optimize_model(source, "bert", num_heads=12, hidden_size=384, opt_level=0)
    assert any(node.domain == "com.microsoft" for node in fused.nodes())
    fused.save_model_to_file(str(tmp_path / "fused.onnx"))
    job = replace(embeddings.searching(tmp_path / "fused.onnx"), originals=None)
    assert re.fullmatch(FALCON, agreed(job))
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(tmp_path / "fused.onnx", tmp_path / "bytes.onnx", extra_options=options)
    assert re.fullmatch(FALCON, agreed(embeddings.searching(tmp_path / "bytes.onnx")))


def test_kokoro_between_its_two_sources_of_noise(open_ours, folder, tmp_path, record_property):
    """Kokoro takes the sine of angles in the thousands, and then the phase of empty frequencies.

    The first magnifies rounding errors, and the second is nothing else. So each of the three parts
    between them starts from ONNX Runtime's values.
    """
    job = text_to_speech.kokoro(folder)
    model = onnx.load(job.files[0])
    cuts = [
        node.input[0] if node.op_type == "Sin" else node.output[0]
        for node in model.graph.node
        if node.op_type == "STFT" or node.name.endswith("l_sin_gen/Sin")
    ]
    assert len(cuts) == 2
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts)
    onnx.save(model, tmp_path / "cut.onnx")
    inputs = text_to_speech.kokoro_inputs()
    expected = open_theirs(tmp_path / "cut.onnx")(inputs)

    for node in model.graph.node:
        node.input[:] = [f"given{name}" if name in cuts else name for name in node.input]
    given = {f"given{name}": expected[name] for name in cuts}
    model.graph.input.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, array.shape)
        for name, array in given.items()
    )
    onnx.save(model, tmp_path / "cut.onnx")
    errors = relative_errors(open_ours(tmp_path / "cut.onnx")(inputs | given), expected)
    record_property("errors", ", ".join(f"{error:.1e}" for error in errors.values()))
    assert max(errors.values()) <= FP32_TOLERANCE
