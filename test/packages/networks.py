"""Seeded networks. Each gives its .tier file, an input, and ONNX Runtime's output for that."""

import numpy as np
import onnx.parser
import onnxruntime
from onnx import numpy_helper

import tiercel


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


def mobilenet_v2(folder, side=64):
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
    return net.save(folder, (1, 3, side, side), y)


def encoder_layer(folder):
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
    return net.save(folder, (2, 19, 64), y)
