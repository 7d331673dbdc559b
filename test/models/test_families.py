"""Each usual export of twelve families of `transformers` is right, fused, and no larger."""

from dataclasses import replace

import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

import tiercel
from test.zoo import engines
from test.zoo.families import EXPORTS

# PyTorch's exporter fails on these.
UNEXPORTABLE = (
    "bart-eager-dynamo-float16",
    "bart-sdpa-dynamo-float16",
    "t5-sdpa-dynamo-float16",
    "t5-sdpa-dynamo-float32",
)
# Attention has no soft cap, which Gemma 2 applies only in its eager form.
UNFUSED = ("gemma2", "eager")


@pytest.mark.parametrize(
    "export", [e for e in EXPORTS if e.name not in UNEXPORTABLE], ids=lambda e: e.name
)
def test_an_export(pytestconfig, tmp_path, export):
    folder = pytestconfig.getoption("folder")
    source, target = export.file(folder), tmp_path / "model.tier"
    try:
        theirs = engines.open_onnx_runtime(source, threads=1, spin=False, optimize=False)
    except Fail as failure:
        # TorchScript's exporter leaves a float16 model in float32 after its first attention.
        assert export.name.endswith("sdpa-torchscript-float16") and "Type Error" in str(failure)
        with pytest.raises(tiercel.InvalidModelError, match=r"float16.*found float32"):
            tiercel.convert(source, target)
        return
    tiercel.convert(source, target)
    assert target.stat().st_size <= 1.1 * source.stat().st_size

    session = tiercel.load(target, device=pytestconfig.getoption("device"), threads=1).session()
    exact = replace(export, exporter="torchscript", dtype="float32")
    in_float32 = engines.open_onnx_runtime(exact.file(folder), threads=1, spin=False)
    for sizes in [(3, 13), (1, 6)]:
        inputs = export.inputs(*sizes)
        expected, limit = theirs(inputs)["output"], engines.FP32_TOLERANCE
        if export.dtype == "float16":
            rounded, expected = expected, in_float32(exact.inputs(*sizes))["output"]
            limit = engines.FP16_ERROR_RATIO * engines.relative_error(rounded, expected)
        assert engines.relative_error(session.run(inputs)["output"], expected) <= limit
    ops = {step.op for step in session.steps}
    if (export.family, export.attention) != UNFUSED:
        assert "Attention" in ops and "Softmax" not in ops
