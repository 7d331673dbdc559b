"""Our quantizer against ONNX Runtime's: both calibrate on the same samples, and meet others."""

import numpy as np
import pytest

import tiercel
from test.zoo.catalog import Variant
from test.zoo.derived import quantize_with_onnx_runtime
from test.zoo.engines import open_onnx_runtime, open_tiercel, relative_error
from test.zoo.real_inputs import samples_for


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
