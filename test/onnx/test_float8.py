"""E4M3 on the tuned kernels, against NumPy's casts."""

import numpy as np
import onnx.parser
import pytest

import tiercel

FLOAT8 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT8E4M3FN)
HEADER = '<ir_version: 10, opset_import: ["" : 21]>'


def run(text, tmp_path, initializers=(), **inputs):
    model = onnx.parser.parse_model(HEADER + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in initializers)
    onnx.save(model, tmp_path / "model.onnx")
    session = tiercel.load(tmp_path / "model.onnx").session()
    result = session.run(inputs)["y"]
    assert [step.kernel for step in session.steps if step.kernel.startswith("reference")] == []
    return result


@pytest.mark.parametrize("saturate", [0, 1])
def test_every_value_and_every_tie_rounds(saturate, tmp_path):
    values = np.arange(256, dtype=np.uint8).view(FLOAT8).astype(np.float32)
    ties = (values[1:] + values[:-1]) / 2
    beyond = np.array([464, 465, -1e30, np.inf, 1e-30], np.float32)
    x = np.concatenate([values, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), beyond])
    text = f"""g (float[n] x) => (float[n] y) {{
        narrow = Cast<to = 17, saturate = {saturate}>(x)
        y = Cast<to = 1>(narrow)
    }}"""
    expected = (x.clip(-448, 448) if saturate else x).astype(FLOAT8).astype(np.float32)
    np.testing.assert_array_equal(run(text, tmp_path, x=x), expected)


def test_a_product_is_widened(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(0, 30, (5, 40)).astype(np.float32)
    w = random.normal(0, 100, (40, 24)).clip(-448, 448).astype(FLOAT8)
    scales = random.uniform(0.01, 0.02, 24).astype(np.float32)
    constants = {"w": w, "ws": scales, "s": np.array(0.25, np.float32), "z": np.zeros((), FLOAT8)}
    text = """g (float[n, 40] x) => (float[n, 24] y) {
        q = QuantizeLinear(x, s, z)
        a = DequantizeLinear(q, s, z)
        b = DequantizeLinear(w, ws)
        y = MatMul(a, b)
    }"""
    rounded = (4 * x).clip(-448, 448).astype(FLOAT8).astype(np.float64) / 4
    expected = rounded @ (w.astype(np.float64) * scales)
    np.testing.assert_allclose(run(text, tmp_path, constants.items(), x=x), expected, atol=1e-3)
