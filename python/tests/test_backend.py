import numpy as np
import onnx
import pytest

import tiercel


def test_runs_a_model_on_a_list_or_a_dict(affine):
    prepared = tiercel.backend.prepare(onnx.load_from_string(affine.source))
    inputs = affine.inputs()
    for given in (inputs, list(inputs.values())):
        outputs = prepared.run(given)
        affine.check({"y": outputs[0], "relu": outputs["relu"]}, inputs)
    with pytest.raises(tiercel.InvalidArgumentError, match="expected 2 inputs"):
        prepared.run([inputs["x"]])


def test_runs_a_node_with_an_omitted_input():
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    (y,) = tiercel.backend.run_node(node, [np.array([-3, 1, 5], np.float32), np.float32(2)])
    assert y.tolist() == [-3, 1, 2]


def test_knows_its_devices():
    assert tiercel.backend.supports_device("CPU")
    assert not tiercel.backend.supports_device("CUDA:63")
