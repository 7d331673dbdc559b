"""QDQ files multiply in 8 bits, and are as close to the float model as a literal run of them is."""

from collections import Counter

import pytest

from test.zoo import engines
from test.zoo.catalog import Variant
from test.zoo.export import export
from test.zoo.inputs import make_inputs
from test.zoo.qdq import FORMATS, export_quantized

ERROR_RATIO = 1.5


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("model", ["resnet50", "bert", "vit"])
def test_quantized_model(model, form, runs, pytestconfig):
    folder = pytestconfig.getoption("folder")
    tiny = Variant(model, "tiny")
    path = export_quantized(tiny, form, folder)
    inputs = make_inputs(tiny, 8, 40, padded=True)
    exact = engines.open_onnx_runtime(export(tiny, folder), 1)(inputs)
    literal = engines.open_onnx_runtime(path, 1, optimize=False)(inputs)
    bounds = engines.relative_errors(literal, exact)

    for precision in ["fp32"] if runs.device == "cpu" else ["fp32", "fp16"]:
        found = engines.open_tiercel(path, 1, runs.device, precision)(inputs)
        for name, error in engines.relative_errors(found, exact).items():
            assert error <= ERROR_RATIO * bounds[name], f"{name} in {precision}"
        options = ["--device", runs.device, "--precision", precision, "--runs", "1", "--profile"]
        steps = engines.bench(path, inputs, options)["steps"]
        assert [step for step in steps if step["kernel"].startswith("reference")] == []
        if form == "int8" and runs.device == "cpu":
            assert all("int8" in s["kernel"] for s in steps if s["op"] in ("Conv", "MatMul"))
        if model == "bert":
            assert Counter(step["op"] for step in steps)["MatMul"] == 9, "Q, K and V are merged"
