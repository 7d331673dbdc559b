"""Models on other processors, under QEMU."""

import json
import os
import subprocess

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper

import tiercel

# The command that emulates each processor, or null if this machine has none.
EMULATORS = json.loads(os.environ["TIERCEL_EMULATORS"])


class Network:
    """Collects the lines of a graph in ONNX's text syntax, and seeded weights for it."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.lines = []
        self.weights = []

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape, fan_in=16):
        return self.constant(self.random.normal(0, fan_in**-0.5, shape).astype(np.float32))

    def __call__(self, operator, *inputs):
        self.lines.append(f"v{len(self.lines)} = {operator}({', '.join(inputs)})")
        return f"v{len(self.lines) - 1}"

    def save(self, folder, shape, result):
        text = f"""<ir_version: 10, opset_import: ["": 21]>
            g (float{list(shape)} x) => (float[] y) {{
                {" ".join(self.lines)} y = Identity({result}) }}"""
        model = onnx.parser.parse_model(text)
        model.graph.initializer.extend(self.weights)
        source = folder / "model.onnx"
        source.write_bytes(model.SerializeToString())
        tiercel.convert(source, source.with_suffix(".tier"))
        x = self.random.normal(size=shape).astype(np.float32)
        (y,) = onnxruntime.InferenceSession(source).run(None, {"x": x})
        return source.with_suffix(".tier"), x, y


@pytest.fixture(scope="module")
def mobilenet_v2(tmp_path_factory):
    net = Network()
    clip = [net.constant(np.array(limit, np.float32)) for limit in (0, 6)]

    def conv(x, inputs, outputs, size=1, stride=1, group=1, linear=False):
        shape = outputs, inputs // group, size, size
        operator = f"Conv<group={group}, strides={[stride] * 2}, pads={[size // 2] * 4}>"
        fan_in = np.prod(shape[1:]) / (1 if linear else 2)
        y = net(operator, x, net.weight(*shape, fan_in=fan_in), net.weight(outputs))
        return y if linear else net("Clip", y, *clip)

    x, width = conv("x", 3, 32, 3, 2), 32
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for outputs, blocks, stride in stages:
        for block in range(blocks):
            hidden = width if outputs == 16 else 6 * width
            y = x if hidden == width else conv(x, width, hidden)
            y = conv(y, hidden, hidden, 3, 1 if block else stride, hidden)
            y = conv(y, hidden, outputs, linear=True)
            x, width = net("Add", x, y) if block else y, outputs
    x = net("Flatten", net("GlobalAveragePool", conv(x, width, 1280)))
    y = net("Gemm", x, net.weight(1280, 1000, fan_in=1280), net.weight(1000))
    return net.save(tmp_path_factory.mktemp("mobilenet"), (1, 3, 64, 64), y)


@pytest.fixture(scope="module")
def encoder_layer(tmp_path_factory):
    net = Network()

    def heads(order):
        projected = net("MatMul", "x", net.weight(64, 64, fan_in=64))
        split = net("Reshape", projected, net.constant(np.array([2, 19, 4, 16])))
        return net(f"Transpose<perm={order}>", split)

    scores = net("Softmax", net("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1])))
    x = net("Transpose<perm=[0, 2, 1, 3]>", net("MatMul", scores, heads([0, 2, 1, 3])))
    x = net("Add", "x", net("Reshape", x, net.constant(np.array([2, 19, 64]))))
    x = net("LayerNormalization", x, net.weight(64), net.weight(64))
    y = net("Gelu", net("MatMul", x, net.weight(64, 100)))
    return net.save(tmp_path_factory.mktemp("encoder"), (2, 19, 64), y)


@pytest.fixture
def check(run, checkout, tmp_path):
    """Runs a model on a processor with the runtime in `prefix`, and compares with ONNX Runtime."""

    def run_and_compare(model, processor, prefix, tolerance=1e-4):
        if EMULATORS[processor] is None:
            pytest.skip(f"emulating {processor} needs qemu-x86_64 on the path")
        path, x, expected = model
        program = tmp_path / "run_model"
        flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
        compiler = os.environ["CC" if processor == "x86-64" else "ARM64_CC"]
        run(
            compiler,
            checkout / "test/packages/run_model.c",
            *flags,
            "-ltiercel_lite",
            "-o",
            program,
        )
        command = [*EMULATORS[processor], program, path, *map(str, x.shape)]
        found = np.frombuffer(run(*command, input=x.tobytes(), text=False), np.float32)
        assert np.linalg.norm(found - expected.ravel()) <= tolerance * np.linalg.norm(expected)

    return run_and_compare


@pytest.mark.parametrize("processor", EMULATORS)
@pytest.mark.parametrize("model", ["mobilenet_v2", "encoder_layer"])
def test_models_agree_with_onnx_runtime(request, check, checkout, model, processor):
    prefix = checkout / ("dist" if processor == "x86-64" else "dist/arm64")
    check(request.getfixturevalue(model), processor, prefix)


@pytest.mark.parametrize("model", ["mobilenet_v2", "encoder_layer"])
def test_fp16_runs_on_the_processors_that_have_it(request, check, checkout, model, tmp_path, capfd):
    path, x, expected = request.getfixturevalue(model)
    half = tmp_path / "half.tier"
    tiercel.convert(path.with_suffix(".onnx"), half, precision="fp16")
    check((half, x, expected), "max", checkout / "dist/arm64", tolerance=5e-3)
    with pytest.raises(subprocess.CalledProcessError):
        check((half, x, expected), "cortex-a76", checkout / "dist/arm64")
    assert "cannot compute in fp16" in capfd.readouterr().err


def test_a_runtime_for_mobilenet_v2_alone(run, check, checkout, mobilenet_v2, encoder_layer, capfd):
    run(checkout / "dev", "build", "--arm64", "--models", mobilenet_v2[0])
    prefix = checkout / "dist/arm64-small"
    assert (prefix / "lib/libtiercel_lite.so").stat().st_size <= 600_000
    check(mobilenet_v2, "cortex-a53", prefix)
    with pytest.raises(subprocess.CalledProcessError):
        check(encoder_layer, "cortex-a53", prefix)
    assert "no kernel handles" in capfd.readouterr().err
