"""`skip_padding` on what PyTorch's two exporters write."""

import numpy as np
import pytest

import tiercel
from test.zoo.catalog import EXPORTERS, TEXT_MODELS, Variant
from test.zoo.export import export
from test.zoo.inputs import make_inputs


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("model", TEXT_MODELS)
def test_real_positions_agree_with_the_padded_run(pytestconfig, weights, model, exporter):
    variant = Variant(model, weights, exporter)
    path, device = export(variant, pytestconfig.getoption("folder")), pytestconfig.option.device
    inputs = make_inputs(variant, batch=5, length=60, padded=True)
    is_real = inputs["attention_mask"] == 1
    expected = tiercel.load(path, device=device).run(inputs)
    packed = tiercel.load(path, device=device, skip_padding=True)
    expected["last_hidden_state"] = expected["last_hidden_state"] * is_real[..., None]
    for name, found in packed.run(inputs).items():
        assert np.linalg.norm(found - expected[name]) < 1e-4 * np.linalg.norm(expected[name])
    steps = packed.profile(inputs)
    assert {step.device for step in steps} == {packed.device}
    assert max(np.prod(s.shape[:-1]) for s in steps if s.op == "MatMul") < is_real.sum() + 8
