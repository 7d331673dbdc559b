"""The five models in tf32 and bf16. test_agreement.py has fp32 and fp16."""

import pytest

from test.zoo.catalog import MODELS, Variant
from test.zoo.engines import FP16_ERROR_RATIO, relative_errors

# How many times a float16's rounding error each has: tf32 keeps as many bits, and bf16 three fewer.
ROUNDINGS = {"tf32": 1, "bf16": 8}


@pytest.fixture(scope="module")
def started(runs, weights):
    if runs.device == "cpu":
        pytest.skip("needs --device cuda")
    variants = {model: Variant(model, weights) for model in MODELS}
    return {
        (model, precision): (
            runs.onnx_runtime(variant),
            runs.pytorch_fp16(variant),
            runs.tiercel(variant, precision),
        )
        for model, variant in variants.items()
        for precision in ROUNDINGS
    }


@pytest.mark.parametrize("precision", ROUNDINGS)
@pytest.mark.parametrize("model", MODELS)
def test_the_error_is_what_the_precision_explains(started, model, precision, record_property):
    exact, halved, passes = (run.result() for run in started[model, precision])
    ratios = []
    for results in passes:
        for expected, theirs, ours in zip(exact, halved, results, strict=True):
            limits = relative_errors(theirs, expected)
            ratios += [e / limits[name] for name, e in relative_errors(ours, expected).items()]
    assert max(ratios) <= FP16_ERROR_RATIO * ROUNDINGS[precision]
    record_property("largest ratio to the error of PyTorch's fp16", f"{max(ratios):.2f}")
