"""Tiercel's results against ONNX Runtime's, over several shapes from one loaded Model."""

import pytest

from test.zoo.engines import FP16_ERROR_RATIO, FP32_TOLERANCE, relative_errors
from test.zoo.runs import cases


def errors_by_case(runs, variant, results):
    expected = runs.onnx_runtime(variant).result()
    errors = {}
    for case, found, wanted in zip(cases(variant, runs.device), results, expected, strict=True):
        assert [(name, array.dtype) for name, array in found.items()] == [
            (name, array.dtype) for name, array in wanted.items()
        ]
        for name, error in relative_errors(found, wanted).items():
            errors[f"{name} at {case}"] = error
    return errors


def test_fp32_agrees_with_onnx_runtime(runs, variant, record_property):
    for results in runs.tiercel(variant, "fp32").result():
        errors = errors_by_case(runs, variant, results)
        assert {case: error for case, error in errors.items() if error > FP32_TOLERANCE} == {}
    record_property("largest relative error", f"{max(errors.values()):.1e}")


@pytest.mark.gpu
def test_fp16_error_is_at_most_twice_that_of_pytorch(runs, variant, record_property):
    if runs.device == "cpu":
        pytest.skip("needs --device cuda")
    theirs = errors_by_case(runs, variant, runs.pytorch_fp16(variant).result())
    assert max(theirs.values()) < 0.1, "PyTorch did not run the model that was exported"
    for results in runs.tiercel(variant, "fp16").result():
        ours = errors_by_case(runs, variant, results)
        ratios = {case: ours[case] / theirs[case] for case in ours}
        assert {
            case: f"{ours[case]:.1e} against {theirs[case]:.1e}"
            for case, ratio in ratios.items()
            if ratio > FP16_ERROR_RATIO
        } == {}
    record_property("largest ratio to PyTorch's error", f"{max(ratios.values()):.2f}")
