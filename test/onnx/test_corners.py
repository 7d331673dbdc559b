"""Corners of older operators that ONNX has corrected or left to ONNX Runtime."""

import numpy as np
import pytest
from onnx import numpy_helper

import tiercel


@pytest.mark.parametrize("mode", ["linear", "cubic", "nearest"])
@pytest.mark.parametrize("scales", [(0.5, 0.5), (0.05, 1.7)])
def test_aligned_corners_where_a_scale_gives_no_whole_size(models, mode, scales):
    x = models.floats(1, 2, 33, 33)
    attributes = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    model, feeds = models.node("Resize", [x, None, np.float32([1, 1, *scales])], **attributes)
    models.compare(model, feeds, atol=1e-4)
    np.testing.assert_allclose(models.run(model, feeds)[0][..., 0, -1], x[..., 0, -1], atol=1e-6)


def test_a_crop_ends_on_its_region_where_a_scale_gives_no_whole_size(models):
    inputs = [np.arange(5, dtype=np.float32), np.float32([0.25, 1]), np.float32([0.7])]
    how = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    models.expect(*models.node("Resize", inputs, **how), [np.float32([1, 2.5, 4])])


@pytest.mark.parametrize("size", [(3, 3), (5, 4), (4, 7)])
def test_unpooling_puts_each_maximum_back(models, size):
    model = models.parse(
        """m (float[n, 2, h, w] x) => (float[n, 2, h, w] y) {
            pooled, at = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
            shape = Shape(x)
            y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(pooled, at, shape) }"""
    )
    x = models.floats(2, 2, *size)
    expected = np.zeros_like(x)
    for n, c, i, j in np.ndindex(2, 2, size[0] // 2, size[1] // 2):
        window = n, c, slice(2 * i, 2 * i + 2), slice(2 * j, 2 * j + 2)
        expected[window] = np.where(x[window] == x[window].max(), x[window], 0)
    models.expect(model, {"x": x}, [expected])


def recurrent_node(models, op, steps, lengths):
    gates, states = {"RNN": (1, 1), "GRU": (3, 1), "LSTM": (4, 2)}[op]
    f = models.floats
    inputs = [f(steps, 3, 2), f(2, 5 * gates, 2), f(2, 5 * gates, 5), None, lengths]
    inputs += [f(2, 3, 5) for _ in range(states)]
    attributes = {"hidden_size": 5, "direction": "bidirectional"}
    return models.node(op, inputs, fed=5, outputs=1 + states, **attributes)


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_a_row_of_no_steps_ends_in_zeros(models, op):
    model, feeds = recurrent_node(models, op, 4, np.int32([4, 0, 2]))
    models.compare(model, feeds)
    assert all(not state[:, 1].any() for state in models.run(model, feeds)[1:])
    assert all(not state.any() for state in models.run(*recurrent_node(models, op, 0, None))[1:])


@pytest.mark.parametrize("length", [-1, 5])
def test_a_row_with_an_impossible_number_of_steps(models, length):
    with pytest.raises(tiercel.InvalidArgumentError, match=r"subject.*expected sequence_lens in"):
        models.run(*recurrent_node(models, "LSTM", 4, np.int32([4, length, 2])))


@pytest.mark.parametrize("pads", [[-4, 2], [3, -5], [-1, 2], [-1, -2], [1, 1]])
def test_a_pad_may_crop_into_the_padding_at_the_other_end(models, pads):
    x = np.float32([1, 2, 3])
    expected = np.pad(x, 9, constant_values=7)[9 - pads[0] : 12 + pads[1]]
    for fed in (1, 2):
        models.expect(*models.node("Pad", [x, pads, np.float32(7)], fed=fed), [expected])


@pytest.mark.parametrize("opset", [10, 21])
@pytest.mark.parametrize("length", [3, 6])
@pytest.mark.parametrize(("before", "after"), [(-4, 3), (2, -5)])
def test_constant_pads_may_crop_more_than_a_free_size(models, opset, length, before, after):
    pads = f"[0, {before}, 0, {after}]"
    body = f"p = Constant<value_ints = {pads}>() f = Constant<value_float = 7.0>() y = Pad(x, p, f)"
    if opset < 11:
        body = f"y = Pad<pads = {pads}, value = 7.0>(x)"
    model = models.parse(f"m (float[a, b] x) => (float[a, c] y) {{ {body} }}", opset=opset)
    x = models.floats(2, length)
    expected = np.pad(x, [(0, 0), (9, 9)], constant_values=7)[:, 9 - before : 9 + length + after]
    models.expect(model, {"x": x}, [expected])


LOG_SOFTMAX = """
    top = ReduceMax<axes = [1]>(x)
    shifted = Sub(x, top)
    powers = Exp(shifted)
    axes = Constant<value_ints = [AXIS]>()
    total = ReduceSum(powers, axes)
    logarithm = Log(total)
    y = Sub(shifted, logarithm)"""


@pytest.mark.parametrize("body", ["y = LogSoftmax(x)", LOG_SOFTMAX.replace("AXIS", "-1")])
@pytest.mark.parametrize("length", [2, 7, 100])
def test_the_logarithm_of_a_probability_near_one(models, body, length):
    model = models.parse(f"m (float[2, n] x) => (float[2, n] y) {{ {body} }}", opset=13)
    x = np.full((2, length), -25, np.float32)
    x[:, -1] = x[1, 0] = 0
    rest = np.exp(-25) * np.array([[length - 1], [length - 2]])
    expected = x - np.log1p(rest + np.array([[0], [1]]))
    # The optimizer is what recognizes the formula.
    for optimize in (True, False) if "LogSoftmax" in body else (True,):
        found = models.load(model, optimize=optimize).run({"x": x})["y"]
        np.testing.assert_allclose(found, expected.astype(np.float32), rtol=1e-4, strict=True)


def test_a_float_that_is_out_of_an_integer_range(models):
    model = models.parse("""m (float[2] x) => (int8[2] y, int8[2] z) {
        y = Cast<to = 3>(x)  narrow = Cast<to = 22>(x)  z = Cast<to = 3>(narrow)
    }""")
    models.expect(model, {"x": np.float32([300, 7])}, [np.int8([44, 7]), np.int8([0, 7])])


def test_a_formula_that_only_resembles_log_softmax(models):
    body = LOG_SOFTMAX.replace("AXIS", "0")
    model = models.parse(f"m (float[3, 3] x) => (float[3, 3] y) {{ {body} }}", opset=13)
    models.compare(model, {"x": models.floats(3, 3)})


def test_a_mean_loss_over_more_targets_than_float16_counts(models):
    inputs = [np.full((70_000, 2), -2, np.float16), np.ones(70_000, np.int64)]
    models.expect(*models.node("NegativeLogLikelihoodLoss", inputs, fed=2), [np.float16(2)])


def test_the_coordinates_of_a_scalar(models):
    for value in (0, 3):
        models.check_by_reference("NonZero", [np.float32(value)])


def rows_of_every_size(dtype):
    """Rows whose squares overflow or underflow, and their L1 and L2 norms as longer floats."""
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_normal, limits.smallest_normal**0.6, 1e-13, 1, limits.max**0.6]
    x = np.outer([*sizes, limits.max / 16], [3, -4, 0, 12]).astype(dtype)
    wide = x.astype(np.longdouble)
    return x, abs(wide).sum(1, keepdims=True), np.sqrt((wide**2).sum(1, keepdims=True))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("keepdims", [0, 1])
def test_an_l2_norm_is_right_wherever_it_fits(models, dtype, keepdims):
    x, _, norms = rows_of_every_size(dtype)
    x = np.vstack([x, [[1, np.inf, 0, 0], [np.nan, 1, 0, 0]]]).astype(dtype)
    norms = np.vstack([norms, [[np.inf], [np.nan]]]).astype(dtype)
    model, feeds = models.node("ReduceL2", [x, np.int64([-1])], keepdims=keepdims)
    models.expect(model, feeds, [norms if keepdims else norms[:, 0]], atol=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [1, 2])
def test_rows_of_any_size_are_normalized(models, dtype, p):
    x, *norms = rows_of_every_size(dtype)
    y = x / np.where(norms[p - 1] == 0, 1, norms[p - 1])
    models.expect(*models.node("LpNormalization", [x], p=p), [y.astype(dtype)])
    if dtype == np.float32:
        models.expect(*models.node("ai.onnx.ml.Normalizer", [x], norm=f"L{p}"), [y.astype(dtype)])


@pytest.mark.parametrize(
    ("guard", "steps"),
    [(1e-12, "c = Clip(r, guard) s = Shape(x) d = Expand(c, s)"), (0, "d = Identity(r)")],
    ids=["normalize", "no guard"],
)
def test_embeddings_of_any_size_are_normalized_by_a_norm(models, guard, steps):
    model = models.parse(
        f"""m (float[n, 4] x) => (float[n, 4] y)
        <int64[1] axes = {{1}}, float guard = {{{guard}}}> {{
            r = ReduceL2(x, axes) {steps} y = Div(x, d)
        }}"""
    )
    x, _, norms = rows_of_every_size(np.float32)
    x[3] /= 2  # Just under the guard.
    norms[3] /= 2
    with np.errstate(invalid="ignore"):
        models.expect(model, {"x": x}, [(x / np.maximum(norms, guard)).astype(np.float32)], 1e-30)
    assert [step.op for step in models.load(model).profile({"x": x})] == ["Norm"] + ["Map"] * (
        guard > 0
    )


def test_an_infinity_passes_through_an_odd_number_of_channels(models):
    model = models.parse("g (float[1, 1, 2, 2] x) => (y) { h = Conv(x, v)  y = Conv(h, w) }")
    for name, shape in [("v", (35, 1, 1, 1)), ("w", (2, 35, 1, 1))]:
        model.graph.initializer.append(numpy_helper.from_array(np.ones(shape, np.float32), name))
    x = np.array([[[[np.inf, 1], [-np.inf, 2]]]], np.float32)
    models.expect(model, {"x": x}, [np.repeat(35 * x, 2, axis=1)])


def test_a_cubic_resize_of_float16_does_not_overflow_between_its_axes(models):
    x = np.zeros((1, 1, 12, 12), np.float32)
    x[..., 4:8, 4:8] = 64_000
    results = []
    for dtype in (np.float32, np.float16):
        operands = [x.astype(dtype), None, None, [1, 1, 24, 24]]
        model, feeds = models.node("Resize", operands, mode="cubic")
        results.append(models.load(model).run(feeds)["y0"])
    exact, found = results
    fits = np.abs(exact) < 65_000
    assert not fits.all()
    np.testing.assert_allclose(found[fits], exact[fits], atol=64)
