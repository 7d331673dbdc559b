import numpy as np
import onnx.parser
import pytest

import tiercel

MODEL = """
    <ir_version: 10, opset_import: ["": 21, "ai.tiercel": 1]>
    local (float[N, 4, H, W] x, float[2, 3, 2, 2, 3, 2, 3] w, float[6] b) => (float[N, 6, A, B] y) {
        y = ai.tiercel.LocalConv<strides = [2, 1], pads = [1, 0, 1, 1]>(x, w, b)
    }"""


def load():
    return tiercel.load(onnx.parser.parse_model(MODEL).SerializeToString())


def inputs(height):
    random = np.random.default_rng(0)
    shapes = {"x": (2, 4, height, 4), "w": (2, 3, 2, 2, 3, 2, 3), "b": (6,)}
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


@pytest.mark.parametrize("tile_height", [1, 2])
def test_each_tile_has_its_filter(tile_height):
    given = inputs(6 * tile_height)
    padded = np.pad(given["x"], [(0, 0), (0, 0), (1, 1), (0, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2]
    tiles = windows.reshape(2, 2, 2, 3, tile_height, 2, 2, 3, 2)
    sums = np.einsum("ngcaybxij,gabcijo->ngoaybx", tiles, given["w"]).reshape(2, 6, -1, 4)
    np.testing.assert_allclose(load().run(given)["y"], sums + given["b"][:, None, None], atol=1e-5)


def test_the_tiles_must_divide_the_output():
    with pytest.raises(tiercel.Error, match="does not divide"):
        load().run(inputs(8))
