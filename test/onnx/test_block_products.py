"""Weights that are quantized in blocks stay so, and give ONNX Runtime's results."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import tiercel

NBITS = "com.microsoft.MatMulNBits"


def operators(models, model, feeds):
    return [step.op for step in models.load(model).profile(feeds)]


def graph_of(nodes, x, constants):
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", x.shape[1]])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), {"x": x}


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("shape", [(40,), (2, 3, 40)])
@pytest.mark.parametrize("zeros", [False, True])
def test_packed_columns(models, bits, shape, zeros):
    inputs = [models.floats(*shape), models.integers(np.uint8, 5, 3, 2 * bits)]
    inputs += [models.floats(15) / 2**bits]
    inputs += [models.integers(np.uint8, 5, -(-3 * bits // 8)) if zeros else None]
    inputs += [None, models.floats(5)]
    model = models.node(NBITS, inputs, K=40, N=5, bits=bits, block_size=16)
    models.compare(*model, atol=1e-4)
    assert "BlockMatMul" in operators(models, *model)


def test_float_zero_points_are_multiplied_as_floats(models):
    f = models.floats
    inputs = [f(2, 32), models.integers(np.uint8, 5, 2, 8), f(5, 2), f(5, 2)]
    model = models.node(NBITS, inputs, K=32, N=5, bits=4, block_size=16)
    models.compare(*model, atol=1e-4)
    assert "BlockMatMul" not in operators(models, *model)


@pytest.mark.parametrize("kind", ["INT4", "UINT4", "INT8", "UINT8"])
@pytest.mark.parametrize(("axis", "transposed"), [(0, False), (1, True), (1, False)])
@pytest.mark.parametrize("zeros", [False, True])
def test_dequantized_blocks(models, kind, axis, transposed, zeros):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, kind))
    table = (3, 40) if axis == 0 else (40, 3)
    constants = {"q": models.integers(np.uint8, 40, 40).astype(dtype)}
    constants["scales"] = models.floats(*table) / 100
    if zeros:
        constants["zeros"] = models.integers(np.uint8, *table).astype(dtype)
    nodes = [
        helper.make_node("DequantizeLinear", list(constants), ["w"], axis=axis, block_size=16),
        helper.make_node("Transpose" if transposed else "Identity", ["w"], ["b"]),
        helper.make_node("MatMul", ["x", "b"], ["y"]),
    ]
    model = graph_of(nodes, models.floats(3, 40), constants)
    models.compare(*model, atol=1e-4)
    assert ("BlockMatMul" in operators(models, *model)) == (axis == transposed)


@pytest.mark.parametrize(("other_block", "products"), [(16, 1), (32, 2)])
def test_a_scaled_gate_merges_only_blocks_of_one_size(models, other_block, products):
    constants, nodes = {"factors": models.floats(6)}, []
    for name, block in {"gate": 16, "up": other_block}.items():
        constants[f"{name}_q"] = models.integers(np.uint8, 6, 32 // block, block // 2)
        constants[f"{name}_s"] = models.floats(6, 32 // block) / 16
        inputs = ["x", f"{name}_q", f"{name}_s"]
        sizes = {"K": 32, "N": 6, "block_size": block}
        nodes.append(
            helper.make_node("MatMulNBits", inputs, [name], domain="com.microsoft", **sizes)
        )
    nodes.append(helper.make_node("Mul", ["gate", "up"], ["y"]))
    model = graph_of(nodes, models.floats(2, 32), constants)
    models.compare(*model, atol=1e-4)
    assert operators(models, *model).count("BlockMatMul") == products
    nodes[1:] = [helper.make_node("Mul", ["gate", "factors"], ["y"])]
    models.compare(*graph_of(nodes, models.floats(2, 32), constants), atol=1e-4)


def test_a_table_that_is_tied_to_packed_columns_is_stored_once(models, tmp_path):
    model = models.parse("""g (int64[n] ids) => (y) {
        shape = Constant <value_ints = [4000, 32]> ()
        table = Reshape(codes, shape)
        x = com.microsoft.GatherBlockQuantized <block_size = 32> (table, ids, scales)
        y = com.microsoft.MatMulNBits <K = 64, N = 4000, bits = 4, block_size = 32> (
            x, codes, scales) }""")
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    constants = {"codes": models.integers(np.uint8, 4000, 2, 16), "scales": models.floats(4000, 2)}
    model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in constants.items())
    models.compare(model, {"ids": np.array([3999, 0, -2])}, atol=1e-3)
    tiercel.convert(model, tmp_path / "m.tier")
    assert (tmp_path / "m.tier").stat().st_size <= 1.1 * model.ByteSize()
