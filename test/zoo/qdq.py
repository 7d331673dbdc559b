"""Writes a model with QuantizeLinear and DequantizeLinear around its convolutions and products.

    python -m test.zoo.qdq FOLDER resnet50 int8 [--weights seeded]
    python -m test.zoo.qdq FOLDER bert fp8

Weights get a scale for each output channel. Activations get one for each tensor, from the largest
magnitude that ONNX Runtime sees in it on seeded inputs. Every zero point is 0: an int8 model holds
as uint8 what is never negative. Between convolutions every tensor is quantized, residuals too. In
a transformer only the inputs of the products with weights are.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from test.zoo import engines
from test.zoo.catalog import MODELS, WEIGHTS, Variant
from test.zoo.export import export
from test.zoo.inputs import Arrays, make_inputs

Format = Literal["int8", "fp8"]
FORMATS: tuple[Format, ...] = ("int8", "fp8")
FLOAT8 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT8E4M3FN)
FLOAT8_MAX = 448
FLOAT8_OPSET = 19
FLOAT8_IR_VERSION = 9
CALIBRATION_BATCH = 8


def _channel_axis(node: NodeProto) -> int:
    """The axis of the node's weights that runs over its output channels."""
    transposed = any(a.name == "transB" and a.i for a in node.attribute)
    return 0 if node.op_type == "Conv" or transposed else 1


def _measure(
    model: onnx.ModelProto, names: list[str], batches: Iterable[Arrays], threads: int
) -> dict[str, tuple[float, float]]:
    """The least and the greatest value of each named tensor."""
    outputs = model.graph.output
    count = len(outputs)
    known = {output.name for output in outputs}
    outputs.extend(helper.make_empty_tensor_value_info(n) for n in names if n not in known)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        run = engines.open_onnx_runtime(Path(file.name), threads, spin=False, optimize=False)
    del outputs[count:]
    ranges = dict.fromkeys(names, (0.0, 0.0))
    for values in map(run, batches):
        for name, (low, high) in ranges.items():
            ranges[name] = min(low, values[name].min()), max(high, values[name].max())
    return ranges


class _Quantizer:
    def __init__(self, graph: onnx.GraphProto, form: Format) -> None:
        self.graph = graph
        self.signed = np.int8 if form == "int8" else FLOAT8
        self.unsigned = np.uint8 if form == "int8" else self.signed
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        self.producers = {name: node for node in graph.node for name in node.output}
        self.products = [node for node in graph.node if self._has_weights(node)]

    def _has_weights(self, node: NodeProto) -> bool:
        if node.op_type not in ("Conv", "Gemm", "MatMul") or node.input[1] not in self.weights:
            return False
        return node.op_type == "Conv" or len(self.weights[node.input[1]].dims) == 2

    def _made_by(self, name: str, op_type: str) -> bool:
        return name in self.producers and self.producers[name].op_type == op_type

    def stored_in_8_bits(self) -> dict[str, str]:
        """The tensors that every reader gets quantized, each with the one that sets its scale."""
        stored = {node.input[0]: node.input[0] for node in self.products if node.op_type == "Conv"}
        for node in self.graph.node:
            if node.op_type == "MaxPool" and node.output[0] in stored:
                stored[node.input[0]] = node.output[0]
            # The convolution that runs first has to store its result.
            if node.op_type == "Add" and all(self._made_by(x, "Conv") for x in node.input):
                stored[node.input[1]] = node.input[1]
        return stored

    def _parameters(self, name: str, magnitude: Any, dtype: Any) -> tuple[list[str], NDArray[Any]]:
        """Adds a scale and a zero point. Returns their names, and the scale."""
        largest = FLOAT8_MAX if dtype is FLOAT8 else np.iinfo(dtype).max
        scale = np.where(magnitude > 0, magnitude / largest, 1).astype(np.float32)
        arrays = {f"{name}_scale": scale, f"{name}_zero": np.zeros(scale.shape, dtype)}
        self.graph.initializer.extend(numpy_helper.from_array(a, n) for n, a in arrays.items())
        return list(arrays), scale

    def _quantize_weights(self, name: str, axis: int) -> list[NodeProto]:
        real = numpy_helper.to_array(self.weights[name])
        others = tuple(i for i in range(real.ndim) if i != axis)
        parameters, scale = self._parameters(name, np.abs(real).max(others), self.signed)
        steps = real / np.expand_dims(scale, others)
        codes = (np.rint(steps) if self.signed is np.int8 else steps).astype(self.signed)
        self.graph.initializer.append(numpy_helper.from_array(codes, f"{name}_q"))
        inputs = [f"{name}_q", *parameters]
        return [helper.make_node("DequantizeLinear", inputs, [f"{name}_dq"], axis=axis)]

    def _quantize_activations(self, name: str, low: float, high: float) -> list[NodeProto]:
        dtype = self.signed if low < 0 else self.unsigned
        parameters, _ = self._parameters(name, max(-low, high), dtype)
        return [
            helper.make_node("QuantizeLinear", [name, *parameters], [f"{name}_q"]),
            helper.make_node("DequantizeLinear", [f"{name}_q", *parameters], [f"{name}_dq"]),
        ]

    def rewrite(self, ranges: dict[str, tuple[float, float]]) -> None:
        stored = self.stored_in_8_bits()
        nodes: list[NodeProto] = []
        done: set[str] = set()
        for node in self.graph.node:
            factors = 2 if self._has_weights(node) else 0
            for i, name in enumerate(node.input):
                if i >= factors and name not in stored:
                    continue
                if name not in done and i == 1 and factors:
                    nodes += self._quantize_weights(name, _channel_axis(node))
                elif name not in done:
                    nodes += self._quantize_activations(name, *ranges[stored.get(name, name)])
                done.add(name)
                node.input[i] = f"{name}_dq"
            nodes.append(node)
        del self.graph.node[:]
        self.graph.node.extend(nodes)
        read = {name for node in nodes for name in node.input}
        for name in done & self.weights.keys() - read:
            self.graph.initializer.remove(self.weights[name])


def quantize(
    source: Path, target: Path, form: Format, batches: Iterable[Arrays], threads: int = 2
) -> None:
    """`batches` are the inputs to calibrate with."""
    model = onnx.load(source)
    if any(not entry.domain and entry.version < FLOAT8_OPSET for entry in model.opset_import):
        model = onnx.version_converter.convert_version(model, FLOAT8_OPSET)
    model.ir_version = max(model.ir_version, FLOAT8_IR_VERSION)
    quantizer = _Quantizer(model.graph, form)
    names = {node.input[0] for node in quantizer.products} | {
        *quantizer.stored_in_8_bits().values()
    }
    quantizer.rewrite(_measure(model, sorted(names), batches, threads))
    onnx.save(model, target)


def export_quantized(variant: Variant, form: Format, folder: Path, threads: int = 2) -> Path:
    """Returns the variant's quantized file in `folder`, writing it if it is missing."""
    path = folder / f"{variant.name}_{form}.onnx"
    if not path.exists():
        batch = make_inputs(variant, CALIBRATION_BATCH, padded=True, seed=1)
        source = export(variant, folder)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".export") as scratch:
            quantize(source, Path(scratch) / path.name, form, [batch], threads)
            (Path(scratch) / path.name).replace(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("format", choices=FORMATS)
    parser.add_argument("--weights", choices=WEIGHTS, default="real")
    arguments = parser.parse_args()
    variant = Variant(arguments.model, arguments.weights)
    print(export_quantized(variant, arguments.format, arguments.folder))


if __name__ == "__main__":
    main()
