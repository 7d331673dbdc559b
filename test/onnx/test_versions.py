"""What older opsets mean, beside ONNX Runtime. ONNX's own cases are of the newest versions."""

import numpy as np
import pytest

DOUBLING = np.float32([1, 1, 2, 1.5])
EMPTY = np.float32([])


@pytest.mark.parametrize(
    ("op", "opset", "constants", "attributes"),
    [
        ("Softmax", 7, [], {}),
        ("LogSoftmax", 11, [], {"axis": 2}),
        ("Hardmax", 11, [], {}),
        ("Clip", 7, [], {"min": -0.5}),
        ("Slice", 9, [], {"starts": [1, -3], "ends": [9, -1], "axes": [1, 3]}),
        ("Pad", 7, [], {"pads": [0, 0, 1, 2, 0, 0, -1, 1], "value": 2.0}),
        ("Pad", 7, [], {"pads": [0, 0, 1, 2, 0, 0, 2, 1], "mode": "reflect"}),
        ("Split", 11, [], {"axis": 3, "split": [1, 5], "outputs": 2}),
        ("Unsqueeze", 11, [], {"axes": [-1, 1]}),
        ("ReduceSum", 11, [], {"axes": [1, -1], "keepdims": 0}),
        ("ReduceLogSumExp", 13, [], {"axes": [2]}),
        ("ArgMin", 7, [], {"axis": 2}),
        ("TopK", 9, [], {"k": 2, "axis": 2, "outputs": 2}),
        ("TopK", 10, [[3]], {"outputs": 2}),
        ("Dropout", 7, [], {"ratio": 0.2}),
        ("MaxPool", 8, [], {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1], "outputs": 2}),
        ("AveragePool", 7, [], {"kernel_shape": [3, 3], "auto_pad": "SAME_LOWER"}),
        ("Upsample", 7, [], {"scales": [1.0, 1.0, 2.0, 3.0]}),
        ("Upsample", 9, [DOUBLING], {"mode": "linear"}),
        ("Resize", 10, [DOUBLING], {}),
        ("Resize", 10, [np.float32([1, 1, 0.6, 0.7])], {}),
        ("Resize", 11, [EMPTY, DOUBLING], {"mode": "cubic"}),
        ("Resize", 11, [EMPTY, EMPTY, [2, 3, 7, 4]], {"mode": "linear"}),
        (
            "Resize",
            11,
            [EMPTY, DOUBLING],
            {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"},
        ),
        ("RoiAlign", 10, [np.float32([[0, 1, 4, 3], [2, 2, 2, 9]]), [1, 0]], {"output_width": 2}),
        (
            "MaxRoiPool",
            7,
            [np.float32([[1, 0, 1, 9, 5], [0, 3, 3, 3, 30]])],
            {"pooled_shape": [2, 3], "spatial_scale": 0.5},
        ),
        ("Scatter", 9, [np.int64([[[[4, 0]]]]), np.float32([[[[8, 9]]]])], {"axis": 3}),
        ("DepthToSpace", 7, [], {"blocksize": 1}),
    ],
)
def test_an_older_version(models, op, opset, constants, attributes):
    models.check(op, [models.floats(2, 3, 5, 6), *constants], opset=opset, **attributes)


def test_batch_normalization_with_statistics_for_each_position(models):
    statistics = [np.abs(models.floats(3, 4)) for _ in range(4)]
    models.check("BatchNormalization", [models.floats(2, 3, 4), *statistics], opset=7, spatial=0)


@pytest.mark.parametrize("opset", [16, 20])
def test_grid_sample(models, opset):
    mode = "bilinear" if opset < 20 else "linear"
    inputs = [models.floats(2, 3, 4, 5), 2 * models.floats(2, 3, 6, 2)]
    models.check("GridSample", inputs, opset=opset, fed=2, mode=mode, padding_mode="reflection")


@pytest.mark.parametrize("length", [1, 7, 12, 30])
def test_dft(models, length):
    models.check("DFT", [models.floats(2, length, 3, 2)], opset=17, atol=1e-4)
