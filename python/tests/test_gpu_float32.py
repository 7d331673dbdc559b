"""Float32 GEMMs and convolutions on Hopper's tensor cores, against float64 and plain float32."""

from typing import Any

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.typing import NDArray

import tiercel

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU"),
]

Array = NDArray[Any]
ROWS, COLUMNS = 131, 72
LARGEST = np.finfo(np.float32).max


def run(body: str, x: Array, w: Array) -> Array:
    dims = ", ".join("?" * x.ndim)
    source = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21]>
        m (float{list(x.shape)} x) => (float[{dims}] y) {{ {body} }}""")
    source.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    model = tiercel.load(source.SerializeToString(), device="cuda")
    if not any(step.kernel.endswith((".hopper", ".few_rows")) for step in model.profile({"x": x})):
        pytest.skip("needs a Hopper GPU")
    return model.run({"x": x})["y"]


def multiply(x: Array, w: Array) -> Array:
    return run("y = MatMul(x, w)", x, w)


def exactly(x: Array, w: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return (x.astype(np.float64)[:, :, None] * w).sum(axis=1)


def plainly(x: Array, w: Array) -> Array:
    """Float32 with one fused multiply-add for each term."""
    sums = np.zeros((len(x), w.shape[1]), np.float32)
    for column, row in zip(x.T.astype(np.float64), w, strict=True):
        sums = (sums + np.outer(column, row)).astype(np.float32)
    return sums


def operands(k_size: int) -> tuple[Array, Array]:
    random = np.random.default_rng(k_size)
    x = random.standard_normal((ROWS, k_size), np.float32)
    return x, random.standard_normal((k_size, COLUMNS), np.float32)


def scaled(name: str, x: Array, w: Array) -> tuple[Array, Array]:
    def exponents(*shape: int) -> Array:
        return np.random.default_rng(shape).integers(-20, 21, shape)

    channels = exponents(len(w))
    return {
        "usual": (x, w),
        "positive": (abs(x), abs(w)),
        "elements": (np.ldexp(x, exponents(*x.shape)), np.ldexp(w, exponents(*w.shape))),
        "rows and columns": (np.ldexp(x, exponents(ROWS, 1)), np.ldexp(w, exponents(COLUMNS))),
        "channels": (np.ldexp(x, 4 * channels), np.ldexp(w, -4 * channels[:, None])),
        "tiny by huge": (np.ldexp(x, -118), np.ldexp(w, 124)),
        "huge by tiny": (np.ldexp(x, 124), np.ldexp(w, -118)),
    }[name]


@pytest.mark.parametrize("k_size", [36, 200, 4100])
@pytest.mark.parametrize(
    "scales",
    [
        "usual",
        "positive",
        "elements",
        "rows and columns",
        "channels",
        "tiny by huge",
        "huge by tiny",
    ],
)
def test_the_error_is_at_most_twice_plain_float32s(scales: str, k_size: int) -> None:
    x, w = scaled(scales, *operands(k_size))
    # Each result has its own measure, so that large ones do not hide small ones.
    exact, sizes = exactly(x, w), exactly(abs(x), abs(w))
    own, plain = (np.linalg.norm((y - exact) / sizes) for y in (multiply(x, w), plainly(x, w)))
    assert own <= 2 * plain


@pytest.mark.parametrize("rows", [1, 4, 5])
def test_few_rows_read_the_same_packed_weights(rows: int) -> None:
    random = np.random.default_rng(rows)
    x = random.standard_normal((rows, 1000), np.float32)
    w = random.standard_normal((1000, 2200), np.float32)
    exact = exactly(x, w)
    errors = multiply(x, w) - exact
    assert np.linalg.norm(errors) < np.linalg.norm(plainly(x, w) - exact)
    assert abs(np.vdot(errors, exact)) < 2**-25 * np.vdot(exact, exact)
    x[0, 5], w[3, 7], w[4, 9], w[999, 2199] = 0, -np.inf, np.nan, np.inf
    w[5, 11] = np.inf
    np.testing.assert_allclose(multiply(x, w), exactly(x, w), rtol=0, atol=1e-4)


@pytest.mark.parametrize("origin", [np.float32, np.float16])
def test_results_are_not_too_small_on_average(origin: type) -> None:
    x, w = operands(512)
    w = w.astype(origin).astype(np.float32)
    exact = exactly(x, w)
    assert abs(np.vdot(multiply(x, w) - exact, exact)) < 2**-25 * np.vdot(exact, exact)


def test_products_of_integers_are_exact() -> None:
    x, w = operands(64)
    for left, right in ((8, 4000), (4000, 8), (200, 200)):
        a, b = np.rint(x * left), np.rint(w * right)
        np.testing.assert_array_equal(multiply(a, b), exactly(a, b))


def test_infinities_and_nan_go_where_float32_puts_them() -> None:
    x, w = operands(100)
    x[3, 5], x[4, 99], x[5, 0], x[6, 7:9], x[7] = np.inf, -np.inf, np.nan, np.inf, 1
    w[5, 2], w[5, 3], w[40, 9], w[41, 70], x[8, 40] = 0, 1, -np.inf, np.nan, 0
    # NaNs whose only bits are those that TF32 drops.
    x.view(np.uint32)[9, 1], w.view(np.uint32)[1, 11] = 0x7F800001, 0xFF800001
    np.testing.assert_allclose(multiply(x, w), exactly(x, w), rtol=0, atol=1e-4)


def test_the_largest_floats_overflow_only_where_their_products_do() -> None:
    x, w = operands(32)
    w = np.clip(w, -0.9, 0.9)
    x[0, 0], w[0, :3] = -LARGEST, (0, 1, 3)
    x[:, 1], w[1, 4] = 1e-30, LARGEST
    with np.errstate(over="ignore"):
        expected = exactly(x, w).astype(np.float32)
    np.testing.assert_allclose(multiply(x, w), expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("exponents", [(-130, 100), (100, -130), (-65, -65)])
def test_subnormal_operands_and_results_keep_all_but_a_few_bits(exponents: tuple[int, int]) -> None:
    x, w = (np.ldexp(a, e) for a, e in zip(operands(32), exponents, strict=True))
    step = 2.0**-144
    allowed = step * (exactly(abs(x), np.ones_like(w)) + exactly(np.ones_like(x), abs(w)) + 4)
    assert (abs(multiply(x, w) - exactly(x, w)) <= allowed).all()


@pytest.mark.parametrize(("activation", "slope"), [("Tanh", 1), ("Gelu", 0.5)])
def test_activations_of_small_values_keep_their_digits(activation: str, slope: float) -> None:
    x, w = (np.ldexp(abs(a), -20) for a in operands(32))
    found = run(f"s = MatMul(x, w) y = {activation}(s)", x, w)
    np.testing.assert_allclose(found, slope * exactly(x, w), rtol=1e-6)


def test_an_infinite_pixel_reaches_only_its_own_windows() -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal((3, 20, 13, 11), np.float32)
    w = random.standard_normal((40, 20, 3, 3), np.float32)
    x[0, 3, 5, 10], x[1, 19, 12, 0] = np.inf, np.nan
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    sums = exactly(windows.transpose(0, 2, 3, 1, 4, 5).reshape(-1, 180), w.reshape(40, -1).T)
    found = run("y = Conv<pads = [1, 1, 1, 1]>(x, w)", x, w).transpose(0, 2, 3, 1)
    np.testing.assert_allclose(found.reshape(-1, 40), sums, rtol=0, atol=2e-5)
