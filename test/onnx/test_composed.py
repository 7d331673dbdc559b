"""The larger compositions, in the forms that ONNX's own cases leave out."""

import numpy as np
import pytest

LAYERS = [
    ("RNN", 1, {}),
    ("RNN", 1, {"activations": ["LeakyRelu", "Softsign"], "activation_alpha": [0.3]}),
    ("RNN", 1, {"activations": ["Relu", "Relu"]}),
    ("RNN", 1, {"activations": ["Relu", "Tanh"]}),
    ("GRU", 3, {}),
    ("GRU", 3, {"linear_before_reset": 1}),
    ("GRU", 3, {"linear_before_reset": 1, "clip": 0.7}),
    ("LSTM", 4, {}),
    ("LSTM", 4, {"input_forget": 1, "clip": 0.7}),
]


@pytest.mark.parametrize("lengths", [None, np.int32([5, 2, 1])])
@pytest.mark.parametrize(("op", "gates", "attributes"), LAYERS)
def test_a_bidirectional_layer(models, op, gates, attributes, lengths):
    f = models.floats
    inputs = [f(5, 3, 6), f(2, 4 * gates, 6), f(2, 4 * gates, 4), f(2, 8 * gates), lengths]
    inputs += [f(2, 3, 4), f(2, 3, 4), f(2, 12)] if op == "LSTM" else [f(2, 3, 4)]
    outputs = 3 if op == "LSTM" else 2
    models.check(
        op, inputs, outputs=outputs, hidden_size=4, direction="bidirectional", **attributes
    )


@pytest.mark.parametrize("lengths", [None, np.int32([7, 2, 1] * 17)])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "gates", "attributes"), [("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {})]
)
def test_a_layer_as_frameworks_export_it(models, op, gates, attributes, direction, lengths):
    f, ways, states = models.floats, 2 if direction == "bidirectional" else 1, gates - 2
    weights = [f(ways, 70 * gates, 6), f(ways, 70 * gates, 70) / 8, f(ways, 140 * gates)]
    inputs = [f(7, 51, 6), *weights, lengths, *(f(ways, 51, 70) for _ in range(states))]
    models.check(op, inputs, outputs=1 + states, hidden_size=70, direction=direction, **attributes)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("ascending", [0, 1])
def test_unique(models, axis, ascending):
    x = models.random.integers(-1, 1, (9, 3)).astype(np.float32)
    models.check("Unique", [x], outputs=4, axis=axis, sorted=ascending)


def test_unique_of_nothing(models):
    models.expect(*models.node("Unique", [np.float32([])]), [np.float32([])])


def test_non_max_suppression_of_many_boxes(models):
    inputs = [models.floats(2, 200, 4), models.floats(2, 3, 200), [2**62], np.float32([0.3])]
    models.check("NonMaxSuppression", [*inputs, np.float32([-0.5])], fed=2)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiased_resize_of_a_batch(models, mode):
    inputs = [models.floats(2, 2, 11, 9), None, None, [4, 13]]
    models.check("Resize", inputs, mode=mode, antialias=1, axes=[2, 3], exclude_outside=1)


def test_resizing_a_free_shape_keeps_float64_off_the_pixels(models):
    model = models.parse("""g (float[1, 3, h, w] x) => (y) <float[4] scales = {1, 1, 1.5, 1.5}> {
        y = Resize<mode = "linear">(x, "", scales)
    }""")
    feeds = {"x": models.floats(1, 3, 40, 50)}
    models.compare(model, feeds)
    kernels = [step.kernel for step in models.load(model).profile(feeds)]
    assert kernels and not any(kernel.startswith("reference") for kernel in kernels)


@pytest.mark.parametrize("fed", [1, 4], ids=["constant", "fed"])
@pytest.mark.parametrize("weight_type", [np.uint8, np.int8])
class TestIntegerProducts:
    def test_matmul(self, models, weight_type, fed):
        a, b = models.integers(np.uint8, 2, 5, 19), models.integers(weight_type, 19, 7)
        zeros = np.uint8(77), models.integers(weight_type, 7)
        expected = (a.astype(np.int32) - zeros[0]) @ (b.astype(np.int32) - zeros[1])
        models.expect(*models.node("MatMulInteger", [a, b, *zeros], fed=fed), [expected], atol=0)

    @pytest.mark.parametrize("padding", [{"pads": [1, 0, 2, 1]}, {"auto_pad": "SAME_LOWER"}])
    def test_conv(self, models, weight_type, fed, padding):
        x, w = models.integers(np.uint8, 2, 4, 6, 5), models.integers(weight_type, 6, 2, 3, 2)
        zeros = np.uint8(77), models.integers(weight_type, 6)
        attributes = {"group": 2, "strides": [2, 1], **padding}
        centered = [x - np.float64(zeros[0]), w - np.float64(zeros[1]).reshape(6, 1, 1, 1)]
        (expected,) = models.run(*models.node("Conv", centered, **attributes))
        model = models.node("ConvInteger", [x, w, *zeros], fed=fed, **attributes)
        models.expect(*model, [expected.astype(np.int32)], atol=0)
