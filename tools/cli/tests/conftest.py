"""These tests run the program that $TIERCEL_CLI names, in a folder of their own."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper


class CommandLine:
    def __init__(self):
        self.program = str(Path(os.environ["TIERCEL_CLI"]).absolute())

    def __call__(self, *arguments, exit_code=0):
        """Returns the standard output or, for a failure, the standard error."""
        command = [self.program, *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        assert process.returncode == exit_code, process.stderr
        assert (process.stderr == "") == (exit_code == 0)
        return process.stderr or process.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def output(self, *arguments):
        """The only output of `run`."""
        self("run", *arguments, "--output", "output.npy")
        return np.load("output.npy")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    command_line = CommandLine()
    monkeypatch.chdir(tmp_path)
    return command_line


def save_model(path, nodes, inputs, outputs, shape, dtype=np.float32):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, element, shape) for name in inputs],
        [helper.make_tensor_value_info(name, element, shape) for name in outputs],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), path)
    return path


@pytest.fixture
def identity(tmp_path):
    """Makes a model whose output `y` is its input `x`."""

    def make(shape, dtype=np.float32):
        nodes = [helper.make_node("Identity", ["x"], ["y"])]
        return save_model(tmp_path / "identity.onnx", nodes, ["x"], ["y"], shape, dtype)

    return make


@pytest.fixture
def arithmetic(tmp_path):
    """A model of two inputs and two outputs, all batch x 3."""
    nodes = [
        helper.make_node("Add", ["a", "b"], ["sum"], name="adder"),
        helper.make_node("Sub", ["a", "b"], ["../difference"]),
    ]
    outputs = ["sum", "../difference"]
    return save_model(tmp_path / "arithmetic.onnx", nodes, ["a", "b"], outputs, ["batch", 3])
