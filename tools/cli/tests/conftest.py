"""These tests run the program that $TIERCEL_CLI names, in a folder of their own."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


class CommandLine:
    def __init__(self, variable):
        self.program = str(Path(os.environ[variable]).absolute())

    def __call__(self, *arguments, exit_code=0):
        """Returns the standard output or, for a failure or misuse, the standard error."""
        command = [self.program, *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        assert process.returncode == exit_code, process.stderr
        assert (process.stderr == "") == (exit_code == 0)
        return process.stderr if exit_code in (1, 2) else process.stdout

    def json(self, *arguments, exit_code=0):
        return json.loads(self(*arguments, "--json", exit_code=exit_code))

    def has_gpu(self, model):
        command = [self.program, "check", model, "--device", "cuda"]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def output(self, *arguments):
        """The only output of `run`."""
        self("run", *arguments, "--output", "output.npy")
        return np.load("output.npy")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    command_line = CommandLine("TIERCEL_CLI")
    monkeypatch.chdir(tmp_path)
    return command_line


@pytest.fixture
def faulty(cli):
    """The program of planted_faults.cc, in the same folder as `cli`."""
    if "TIERCEL_FAULTY_CLI" not in os.environ:
        pytest.skip("needs the program with planted faults, which `./dev test` builds")
    return CommandLine("TIERCEL_FAULTY_CLI")


class Network:
    """Builds a model node by node. A node and its output have one name; an array is a weight."""

    def __init__(self):
        self.inputs, self.nodes, self.weights = [], [], []
        self.random = np.random.default_rng(0)

    def input(self, name, shape, element=onnx.TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def add(self, op, name, *inputs, **attributes):
        names = [x if isinstance(x, str) else f"{name}.{i}" for i, x in enumerate(inputs)]
        self.weights += [
            numpy_helper.from_array(x, key)
            for key, x in zip(names, inputs, strict=True)
            if not isinstance(x, str)
        ]
        self.nodes.append(helper.make_node(op, names, [name], name=name, **attributes))
        return name

    def normal(self, *shape, scale=1.0):
        return np.float32(scale * self.random.standard_normal(shape))

    def linear(self, name, x, rows, columns, scale=1.0):
        weights = self.normal(rows, columns, scale=scale / rows**0.5)
        product = self.add("MatMul", f"{name}/product", x, weights)
        return self.add("Add", f"{name}/bias", product, self.normal(columns, scale=0.1))

    def encoder_layer(self, name, x, width, hidden_scale=1.0):
        def heads(role, order):
            y = self.linear(f"{name}/{role}", x, width, width)
            y = self.add("Reshape", f"{name}/{role}/split", y, np.int64([0, 0, 2, width // 2]))
            return self.add("Transpose", f"{name}/{role}/heads", y, perm=order)

        def add_and_norm(part, a, b):
            total = self.add("Add", f"{name}/{part}/residual", a, b)
            scale = 1 + self.normal(width, scale=0.1)
            return self.add("LayerNormalization", f"{name}/{part}/norm", total, scale)

        y = self.add("MatMul", f"{name}/scores", heads("q", [0, 2, 1, 3]), heads("k", [0, 2, 3, 1]))
        y = self.add("Mul", f"{name}/scaled", y, np.array((width / 2) ** -0.5, np.float32))
        y = self.add("Softmax", f"{name}/softmax", y)
        y = self.add("MatMul", f"{name}/context", y, heads("v", [0, 2, 1, 3]))
        y = self.add("Transpose", f"{name}/tokens", y, perm=[0, 2, 1, 3])
        y = self.add("Reshape", f"{name}/joined", y, np.int64([0, 0, width]))
        x = add_and_norm("attention", x, self.linear(f"{name}/out", y, width, width))
        y = self.linear(f"{name}/up", x, width, 2 * width, hidden_scale)
        y = self.add("Relu", f"{name}/relu", y)
        y = self.linear(f"{name}/down", y, 2 * width, width, hidden_scale)
        return add_and_norm("feed", x, y)

    def save(self, path, *outputs, **metadata):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.weights)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.example", 3)]
        model = helper.make_model(graph, opset_imports=opsets)
        helper.set_model_props(model, metadata)
        onnx.save(model, path)
        return path


@pytest.fixture
def network(cli):
    return Network()


@pytest.fixture
def encoder(network):
    """Makes a transformer on `x` of batch x length x 32. One layer may have far larger weights."""

    def make(layers=12, loud_layer=None):
        x = network.input("x", ["batch", "length", 32])
        for i in range(layers):
            x = network.encoder_layer(f"layer{i}", x, 32, 500 if i == loud_layer else 1)
        return network.save("encoder.onnx", x)

    return make


@pytest.fixture
def hostile(network):
    """A model that has `name` wherever a name can be, and that name."""
    name = (
        '../x</script><img src=x onerror="alert(1)"><!--{{report}}%n\x1b]0;x\x07\x9b2J\u202e\r"\\é'
    )
    x = network.input(f"in{name}", [f"size{name}", 2, 2])
    y = network.add("Det", name, network.add("Neg", f"{name}\n", x))
    return network.save("hostile.onnx", y, **{name: name}), name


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
