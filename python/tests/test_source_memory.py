"""A model that is converted as it loads holds its weights once, and leaves no file."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

LAYERS, WIDTH = 8, 1024
PROGRAM = f"""
import re, sys, numpy as np, tiercel
def resident():
    return 1024 * int(re.findall(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[0])
before = resident()
model = tiercel.load(sys.argv[1], threads=1)
y = model.run({{"x0": np.ones((1, {WIDTH}), np.float32)}})["x{LAYERS}"]
print(resident() - before, y.min(), y.max())
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    helper = onnx.helper
    weights = [np.eye(WIDTH, dtype=np.float32) * (i + 1) for i in range(LAYERS)]
    ends = [helper.make_tensor_value_info(f"x{i}", 1, [1, WIDTH]) for i in (0, LAYERS)]
    graph = helper.make_graph(
        [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(LAYERS)],
        "chain",
        ends[:1],
        ends[1:],
        [onnx.numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(weights)],
    )
    file = tmp_path_factory.mktemp("chain") / "chain.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), file)
    return file


def resident_growth(path, temporary_folder):
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, path], env=os.environ | {"TMPDIR": str(temporary_folder)}
    )
    growth, least, most = map(float, output.split())
    assert least == most == 40320
    return growth


def test_the_weights_are_resident_once(path, tmp_path):
    assert resident_growth(path, tmp_path) < 1.5 * path.stat().st_size
    assert not list(tmp_path.iterdir())


def test_without_a_temporary_folder_they_stay_in_memory(path, tmp_path):
    assert resident_growth(path, tmp_path / "absent") > 1.9 * path.stat().st_size
