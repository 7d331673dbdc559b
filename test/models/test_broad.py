"""The tiny forms of the broad benchmark's networks."""

import pytest

from test.zoo import engines
from test.zoo.broad import KINDS, Broad
from test.zoo.export import export
from test.zoo.inputs import make_inputs


@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_onnx_runtime(runs, kind):
    variant = Broad(kind, "tiny")
    path = export(variant, runs.folder)
    inputs = make_inputs(variant, batch=3)
    expected = engines.open_onnx_runtime(path, threads=1, spin=False)(inputs)
    found = engines.open_tiercel(path, threads=1, device=runs.device)(inputs)
    assert max(engines.relative_errors(found, expected).values()) <= engines.FP32_TOLERANCE
