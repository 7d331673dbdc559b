"""Our quantizer against ONNX Runtime's: both calibrate on the same samples, and meet others."""

import numpy as np
import pytest

import tiercel
from test.zoo import published
from test.zoo.catalog import HUB_NAMES, Variant
from test.zoo.derived import quantize_with_onnx_runtime
from test.zoo.engines import open_onnx_runtime, open_tiercel, relative_error

PROSE = [
    "The ferry left the harbour at dawn, and by noon the coast was only a grey line behind us.",
    "She had meant to answer the letter at once, but three weeks later it still lay on the desk.",
    "Prices rose faster than wages last year, so many households spent less on travel.",
    "Knead the dough for ten minutes, cover it with a damp cloth, and let it rise somewhere warm.",
    "Nobody in the village could remember a winter in which the river had frozen so early.",
    "The committee will meet again on Tuesday to decide whether the bridge can be repaired.",
    "Why do some birds fly south in autumn while others stay?",
    "He scored twice in the second half, and the visitors never recovered.",
    "A good map leaves out nearly everything, which is what makes it useful.",
    "Please send the signed form to our office before the end of the month.",
    "The doctor listened for a while and said that it was probably just a cold.",
    "When the lights went out, the children cheered and their teacher looked for a candle.",
    "Plants turn sunlight, water and carbon dioxide into sugar, and give off oxygen.",
    "I have never understood why the last train leaves before the concert ends.",
    "The museum's new wing holds paintings that had been in storage for forty years.",
    "Back up your files before you install the update.",
]


def crops(*photographs):
    """Two of each: a wide view, and a corner from close by."""
    from skimage import data

    for name in photographs:
        picture = getattr(data, name)()
        step = min(picture.shape[:2]) // 224
        for crop in (picture[::step, ::step][:224, :224], picture[-224:, -224:]):
            scaled = (crop / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            yield {"input": np.ascontiguousarray(scaled.transpose(2, 0, 1)[None], np.float32)}


def sentences(texts):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(published.from_hub(HUB_NAMES["minilm"], "tokenizer.json")))
    tokenizer.no_padding()
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        yield {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def samples_for(variant):
    """Those to calibrate on, and those to judge on."""
    if variant.is_text:
        return list(sentences(PROSE[:8])), list(sentences(PROSE[8:]))
    seen = crops("astronaut", "coffee", "immunohistochemistry")
    return list(seen), list(crops("chelsea", "rocket", "hubble_deep_field"))


def outputs(engine, feeds):
    return np.concatenate([next(iter(engine(feed).values())).ravel() for feed in feeds])


@pytest.mark.parametrize("model", ["resnet50", "minilm"])
def test_int8_is_as_close_to_fp32_as_onnx_runtimes(runs, weights, model, tmp_path, record_property):
    if weights != "real":
        pytest.skip("needs downloads")
    source = runs.file(Variant(model)).result()
    seen, unseen = samples_for(Variant(model))
    ours, theirs = tmp_path / "ours.tier", tmp_path / "theirs.onnx"
    report = tiercel.quantize(
        source, ours, samples=seen, test_samples=unseen[:1], max_error=np.inf, threads=1
    )
    quantize_with_onnx_runtime(Variant(model), source, theirs, iter(seen))

    exact = outputs(open_onnx_runtime(source, 1), unseen)
    our_error, their_error = (
        relative_error(outputs(engine, unseen), exact)
        for engine in (open_tiercel(ours, 1), open_onnx_runtime(theirs, 1, exact_integers=True))
    )
    record_property("relative error", f"{our_error:.3f}, and ONNX Runtime's {their_error:.3f}")
    assert our_error <= their_error

    # It is not for leaving more in float.
    in_float = sum(step.weight_count for step in report.steps if step.reason)
    assert in_float < 0.001 * sum(step.weight_count for step in report.steps)
    products = [s for s in report.steps if s.op != "Gather" and not s.reason]
    kernels = [step.kernel for step in tiercel.load(ours).profile(unseen[0])]
    assert sum("int8" in kernel for kernel in kernels) == len(products)


@pytest.mark.parametrize("model", ["resnet50", "minilm"])
def test_the_default_budget_holds_with_most_weights_in_int8(runs, weights, model, tmp_path):
    if weights != "real":
        pytest.skip("needs downloads")
    source = runs.file(Variant(model)).result()
    seen, unseen = samples_for(Variant(model))
    report = tiercel.quantize(source, tmp_path / "m.tier", samples=seen, test_samples=unseen)
    exact = outputs(open_onnx_runtime(source, 1), unseen)
    found = outputs(open_tiercel(tmp_path / "m.tier", 1), unseen)
    assert relative_error(found, exact) <= 0.1
    in_float = sum(step.weight_count for step in report.steps if step.reason)
    assert in_float < 0.25 * sum(step.weight_count for step in report.steps)
