import numpy as np
import onnx.parser
import pytest

import tiercel


def compile_text(graph):
    header = '<ir_version: 10, opset_import: ["": 21]>'
    return onnx.parser.parse_model(header + graph).SerializeToString()


@pytest.fixture(scope="session")
def onnx_bytes():
    """Turns a graph in ONNX's text syntax into a model's bytes."""
    return compile_text


class Affine:
    """A model with two inputs, and two outputs that are not in alphabetical order."""

    weights = np.array([[1, -2], [3, 4], [-5, 6]], np.float32)
    source = compile_text("""
        affine (float[batch, 3] x, float[2] bias) => (float[batch, 2] y, float[batch, 2] relu)
        <float[3, 2] w = {1, -2, 3, 4, -5, 6}> {
            product = MatMul(x, w)
            y = Add(product, bias)
            relu = Relu(y)
        }""")

    @staticmethod
    def inputs(batch=4, seed=0):
        """Small whole numbers, so that every precision gives exact results."""
        random = np.random.default_rng(seed)
        x = random.integers(-9, 9, (batch, 3)).astype(np.float32)
        return {"x": x, "bias": np.array([1, -1], np.float32)}

    @classmethod
    def check(cls, outputs, inputs):
        y = np.asarray(inputs["x"], np.float32) @ cls.weights + inputs["bias"]
        assert list(outputs) == ["y", "relu"]
        np.testing.assert_array_equal(outputs["y"], y.astype(np.float32), strict=True)
        np.testing.assert_array_equal(outputs["relu"], np.maximum(y, 0))


@pytest.fixture(scope="session")
def affine():
    return Affine


@pytest.fixture
def model():
    return tiercel.load(Affine.source, threads=2)


@pytest.fixture
def onnx_path(tmp_path):
    path = tmp_path / "affine.onnx"
    path.write_bytes(Affine.source)
    return path


@pytest.fixture
def tier_path(onnx_path):
    path = onnx_path.with_suffix(".tier")
    tiercel.convert(onnx_path, path)
    return path
