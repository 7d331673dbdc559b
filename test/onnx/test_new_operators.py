"""What opsets 28 and 29 add, beyond ONNX's own cases, beside its reference implementation."""

import numpy as np
import pytest
from onnx import TensorProto

import tiercel

# The elements and the bytes of a block.
GGUF_FORMATS = {
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
}


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_dequantizing_a_gguf_format(models, name):
    elements, size = GGUF_FORMATS[name]
    data = models.integers(np.uint8, 600 * size)
    shape = [300, 2 * elements]
    models.check_by_reference(
        "DequantizePacked", [data], atol=0, format=f"gguf:{name}", shape=shape
    )


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("iq2_xs", [256], "format 'gguf:iq2_xs' is not supported"),
        ("q4_0", [2, 16], "ends in a multiple of 32"),
        ("q4_0", [-32], "ends in a multiple of 32"),
        ("q4_0", [64], r"bytes of shape \[36\]"),
    ],
)
def test_gguf_blocks_that_cannot_be_read(models, name, shape, message):
    inputs = [np.zeros(18, np.uint8)]
    node = models.node("DequantizePacked", inputs, opset=29, format=f"gguf:{name}", shape=shape)
    with pytest.raises(tiercel.Error, match=message):
        models.run(*node)


@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(("axis", "count"), [(-1, 0), (-1, 45), (0, 7)])
@pytest.mark.parametrize(
    "how",
    [{"bits": bits} for bits in (1, 3, 4, 7, 8)]
    + [{"radix": r, "group_size": g} for r, g in ((3, 5), (5, 3), (3, 39), (256, 7))],
)
def test_packing_and_unpacking(models, word, axis, count, how):
    radix = how.get("radix") or 2 ** how["bits"]
    codes = np.moveaxis(models.random.integers(0, radix, (count, 3), np.uint8), 0, axis)
    models.check_by_reference("Pack", [codes], atol=0, axis=axis, output_type=word, **how)
    [words] = models.run(
        *models.node("Pack", [codes], opset=29, axis=axis, output_type=word, **how)
    )
    inputs = [words, np.int64(count)]
    models.expect(*models.node("Unpack", inputs, opset=29, axis=axis, **how), [codes])


@pytest.mark.parametrize("fed", [1, 2])
def test_unpacking_more_codes_than_there_are(models, fed):
    node = models.node("Unpack", [np.uint8([1, 2]), np.int64(9)], opset=29, fed=fed, bits=2)
    with pytest.raises(tiercel.Error, match="expected as many words as"):
        models.run(*node)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64, np.float32, np.float64])
def test_the_mean_of_scattered_extremes(models, dtype):
    limits = np.finfo(dtype) if np.issubdtype(dtype, np.floating) else np.iinfo(dtype)
    data = np.array([limits.max, limits.min, 5, 4], dtype)
    updates = np.array([limits.max, limits.min, limits.min + 1, 2], dtype)
    at = np.int32([0, 1, -3, 2])
    for op, indices in {"ScatterElements": at, "ScatterND": at[:, None]}.items():
        model, feeds = models.node(op, [data, indices, updates], opset=29, fed=3, reduction="mean")
        middle = 3.5 if np.issubdtype(dtype, np.floating) else 3
        [found] = models.run(model, feeds)
        assert found.tolist() == [limits.max, limits.min, middle, 4]


def test_scattering_whole_tensors(models):
    inputs = [models.floats(2, 3), np.zeros((4, 0), np.int64), models.floats(4, 2, 3)]
    for reduction in ("add", "mean"):
        models.check_by_reference("ScatterND", inputs, reduction=reduction)


@pytest.mark.parametrize("length", [0, 1, 2, 5, 64, 65])
def test_running_log_sum_exp(models, length):
    models.check_by_reference("LogCumSumExp", [100 * models.floats(length, 3)])


@pytest.mark.parametrize("steps", [0, 1, 6])
def test_a_dilated_causal_convolution_of_any_length(models, steps):
    inputs = [models.floats(2, 4, steps), models.floats(4, 1, 3), None, models.floats(2, 4, 4)]
    model, feeds = models.node("CausalConvWithState", inputs, opset=29, outputs=2, dilation=2)
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "steps"
    whole = np.concatenate([inputs[3], inputs[0]], 2)
    y = sum(whole[..., 2 * j : 2 * j + steps] * inputs[1][:, :, j] for j in range(3))
    models.expect(model, feeds, [y, whole[..., steps:]])


def test_a_remainder_of_zero_has_the_divisors_sign(models):
    inputs = [np.float32([0, -0.0, 4, -4]), np.float32([-2, 2, -2, 2])]
    [found] = models.run(*models.node("Mod", inputs, opset=28, fed=2))
    assert not found.any() and np.signbit(found).tolist() == [True, False, True, False]


@pytest.mark.parametrize(("opset", "first"), [(17, 2 / 23), (28, 2 / 23), (29, 0.08)])
def test_the_hamming_window_changed_its_constants(models, opset, first):
    expected = np.float32([first, (1 + first) / 2, 1, (1 + first) / 2])
    models.expect(*models.node("HammingWindow", [np.int64(4)], opset=opset), [expected])
