"""What exporters other than PyTorch's write gives ONNX Runtime's results."""

import numpy as np
import onnx
import onnxruntime
import pytest

import tiercel
from test.zoo.engines import FP32_TOLERANCE, relative_error
from test.zoo.exporters import ask_for_exact_products, exports_of


def as_array(output):
    """A classifier gives each row's probabilities as a map."""
    if isinstance(output, list):
        return np.array([[row[label] for label in sorted(row)] for row in output])
    return output


def on_onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def check(path, device):
    arrays = np.load(path.with_suffix(".npz"))
    inputs = {name: x.astype(object) if x.dtype.kind == "U" else x for name, x in arrays.items()}

    def on_tiercel(model):
        return tiercel.load(model, device=device, threads=1).run(inputs).values()

    model = onnx.load(path)
    rounded = on_tiercel(model), on_onnx_runtime(model, inputs)
    rounds = ask_for_exact_products(model)
    results = (on_tiercel(model), on_onnx_runtime(model, inputs)) if rounds else rounded
    for outputs in zip(*results, *rounded, strict=True):
        found, expected, our_rounded, their_rounded = map(as_array, outputs)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype), path.stem
        if expected.dtype.kind != "f" or not expected.any():
            assert found.tolist() == expected.tolist(), path.stem
            continue
        assert relative_error(found, expected) <= FP32_TOLERANCE, path.stem
        # One value that rounds the other way changes all that follow, so these need not agree.
        limit = 2 * relative_error(their_rounded, expected) + FP32_TOLERANCE
        assert relative_error(our_rounded, expected) <= limit, path.stem


@pytest.mark.parametrize(
    ("program", "count"),
    [("tabular", 47), ("keras_layers", 14), ("genai", 40), ("genai_gemma3", 2)],
)
def test_every_export_agrees_with_onnx_runtime(pytestconfig, hub, program, count):
    paths = exports_of(program, pytestconfig.getoption("folder"))
    assert len(paths) == count
    for path in paths:
        check(path, pytestconfig.getoption("device"))
