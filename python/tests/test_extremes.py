"""Models whose values reach the ends of float16, on each device and in each precision it has."""

import numpy as np
import onnx
import onnx.parser
import pytest

import tiercel

GPU = [
    pytest.mark.gpu,
    pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU"),
]
everywhere = pytest.mark.parametrize(
    ("device", "precision"),
    [
        ("cpu", "fp32"),
        pytest.param("cuda", "fp32", marks=GPU),
        pytest.param("cuda", "fp16", marks=GPU),
    ],
)
LOWEST = float(np.finfo(np.float32).min)


def build(text, **constants):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 23]>' + text)
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model.SerializeToString()


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@everywhere
@pytest.mark.parametrize("length", [1, 5, 200])
def test_a_query_that_sees_no_key_gives_zeros(device, precision, length):
    source = build("""g (float[2, 2, n, 64] q, bool[2, 1, n, n] seen) => (float[2, 2, n, 64] y) {
        y = Attention(q, q, q, seen)
    }""")
    model = tiercel.load(source, device=device, precision=precision)
    q = np.ones((2, 2, length, 64), np.float32)
    seen = np.ones((2, 1, length, length), bool)
    seen[1, 0, 0] = False
    expected = q * seen.any(-1, keepdims=True)
    np.testing.assert_allclose(model.run({"q": q, "seen": seen})["y"], expected, rtol=2e-3)
    q[1, 0, 0, 0] = np.nan
    assert np.isnan(model.run({"q": q, "seen": seen})["y"][1, 0, 0]).all()


SCORES = {
    "scaled after": "products = MatMul(q, kt) s = Div(products, eight)",
    "scaled before": "scaled = Div(q, eight) s = MatMul(scaled, kt)",
}
WEIGHTS = {
    "masked by -65504": "m = Add(s, mask) p = Softmax(m)",
    "filled with -65504": "m = Where(seen, s, fill) p = Softmax(m)",
    "masked in float32": """wide = Cast<to = 1>(s) m = Add(wide, lowest)
        shares = Softmax(m) p = CastLike(shares, q)""",
}


@everywhere
@pytest.mark.parametrize("size", [64, 4096])
@pytest.mark.parametrize("shown", [False, True], ids=["fusible", "weights shown"])
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_scores_may_pass_the_range_of_float16(
    device, precision, dtype, scores, weights, shown, size
):
    name = "float16" if dtype == np.float16 else "float"
    tensor = f"{name}[1, 2, n, 64]"
    source = build(
        f"""g ({tensor} q, {tensor} k, {tensor} v, bool[n] seen)
            => ({tensor} y {f", {name}[1, 2, n, n] p" if shown else ""}) {{
            kt = Transpose<perm = [0, 1, 3, 2]>(k)
            mask = Where(seen, zero, fill)
            lowest = Where(seen, wide_zero, wide_fill)
            {SCORES[scores]}
            {WEIGHTS[weights]}
            y = MatMul(p, v)
        }}""",
        eight=dtype(8),
        zero=dtype(0),
        fill=dtype(-65504),
        wide_zero=np.float32(0),
        wide_fill=np.float32(LOWEST),
    )
    # Whole multiples of a power of two, so that the scores are exact in float32.
    random = np.random.default_rng(0)
    q, k = (random.integers(1, 5, (1, 2, 150, 64)).astype(dtype) * size for _ in range(2))
    v = random.uniform(-1, 1, q.shape).astype(dtype)
    seen = np.arange(150) < 140
    exact = q.astype(float) @ k.astype(float).swapaxes(2, 3) / 8
    assert exact.min() > 65504
    if weights == "masked by -65504":
        exact = (exact + np.where(seen, 0, -65504)).astype(np.float32).astype(float)
    else:
        exact = np.where(seen, exact, -np.inf)
    model = tiercel.load(source, device=device, precision=precision)
    found = model.run({"q": q, "k": k, "v": v, "seen": seen})["y"]
    np.testing.assert_allclose(found, softmax(exact) @ v, atol=3e-3)


@everywhere
@pytest.mark.parametrize("rows", [2, 300])
@pytest.mark.parametrize("converted", ["fp32", "fp16"])
@pytest.mark.parametrize("operator", ["MatMul", "Conv"])
@pytest.mark.parametrize(
    "scale",
    [[1e-8], [5e3], np.linspace(1e-8, 1e-7, 64), np.tile([1, 1e-7], 32)],
    ids=["small", "large", "all small", "some small"],
)
def test_a_constant_scale_does_not_ruin_the_weights(
    device, precision, converted, operator, scale, rows, tmp_path
):
    random = np.random.default_rng(0)
    large = scale[0] > 1
    w = random.uniform(0.01, 0.1, (64, 64)).astype(np.float32) * (1000 if large else 1)
    x = random.uniform(100, 200, (rows, 64)).astype(np.float32) / (1000 if large else 1)
    bias, scale = random.uniform(50, 100, 64).astype(np.float32), np.float32(scale)
    image = (1, 1) if operator == "Conv" else ()
    tensor = f"float[n, 64{', 1' * len(image)}]"
    (tmp_path / "m.onnx").write_bytes(
        build(
            f"""g ({tensor} x) => ({tensor} y) {{
                m = {operator}(x, w) b = Add(m, bias) y = Mul(b, scale)
            }}""",
            w=w.T.reshape(64, 64, 1, 1) if image else w,
            bias=bias.reshape(-1, *image),
            scale=scale.reshape(-1, *image),
        )
    )
    tiercel.convert(tmp_path / "m.onnx", tmp_path / "m.tier", precision=converted)
    model = tiercel.load(tmp_path / "m.tier", device=device, precision=precision)
    found = model.run({"x": x.reshape(rows, 64, *image)})["y"].reshape(rows, 64)
    np.testing.assert_allclose(found, (x @ w + bias) * scale, rtol=3e-3)


def small_channels():
    """Steps from x to y, their constants, and what they compute."""
    w = np.random.default_rng(0).uniform(0.01, 0.1, (64, 64))
    lopsided = np.where(np.arange(64) == 0, 40, w / 10)
    k, back = np.tile([1, 2e-7], 32), np.tile([1, 1e4], 32)
    tiny = np.linspace(1e-8, 2e-8, 64)
    scaled = "m = MatMul(x, w) s = Mul(m, k)"
    return {
        "one large column": (
            "m = MatMul(x, w) y = Mul(m, k)",
            {"w": lopsided, "k": 2e-6},
            lambda x: x @ lopsided * 2e-6,
        ),
        "one large column and a bias": (
            "m = MatMul(x, w) b = Add(m, bias) y = Div(b, k)",
            {"w": lopsided, "bias": w[0], "k": 5e5},
            lambda x: (x @ lopsided + w[0]) / 5e5,
        ),
        "brought back by weights": (
            f"{scaled} r = Relu(s) y = MatMul(r, v)",
            {"w": w, "k": k, "v": np.diag(back)},
            lambda x: x @ w * k * back,
        ),
        "brought back beside a residual": (
            f"{scaled} r = Relu(s) p = MatMul(r, v) y = Add(p, x)",
            {"w": w, "k": k, "v": np.diag(back)},
            lambda x: x @ w * k * back + x,
        ),
        "brought back by factors": (
            f"{scaled} r = Relu(s) y = Mul(r, back)",
            {"w": w, "k": k, "back": back},
            lambda x: x @ w * k * back,
        ),
        "passed on by weights": (
            f"{scaled} r = Relu(s) y = MatMul(r, v)",
            {"w": w, "k": k, "v": np.eye(64)},
            lambda x: x @ w * k,
        ),
        "joined to the input": (
            f"{scaled} y = Concat<axis = 1>(s, x)",
            {"w": w, "k": k},
            lambda x: np.hstack([x @ w * k, x]),
        ),
        "scaled columns": ("v = Mul(w, k) y = MatMul(x, v)", {"w": w, "k": k}, lambda x: x @ w * k),
        "scaled rows on the left": (
            "v = Mul(w, k) t = Transpose(x) m = MatMul(v, t) y = Transpose(m)",
            {"w": w, "k": k[:, None]},
            lambda x: x @ w.T * k,
        ),
        "a product after tiny weights": (
            "m = MatMul(x, w) r = Relu(m) y = MatMul(r, v)",
            {"w": w * 1e-10, "v": w * 1e3},
            lambda x: x @ w @ w * 1e-7,
        ),
        "a product after tiny scales": (
            "s = Mul(x, k) y = MatMul(s, v)",
            {"k": tiny / 100, "v": w * 1e4},
            lambda x: x * tiny @ w * 100,
        ),
    }


@everywhere
@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("converted", ["fp32", "fp16"])
@pytest.mark.parametrize("case", small_channels())
def test_small_channels_survive_float16(device, precision, converted, optimize, case, tmp_path):
    steps, constants, compute = small_channels()[case]
    (tmp_path / "m.onnx").write_bytes(
        build(
            f"g (float[n, 64] x) => (float[n, width] y) {{ {steps} }}",
            **{name: np.float32(value) for name, value in constants.items()},
        )
    )
    tiercel.convert(
        tmp_path / "m.onnx", tmp_path / "m.tier", precision=converted, optimize=optimize
    )
    model = tiercel.load(tmp_path / "m.tier", device=device, precision=precision)
    x = np.random.default_rng(1).uniform(100, 200, (40, 64)).astype(np.float32)
    np.testing.assert_allclose(model.run({"x": x})["y"], compute(x), rtol=3e-3)


@everywhere
@pytest.mark.parametrize("shape", [(), (64,)], ids=["scalar", "list"])
def test_an_addition_rounds_after_an_integer_product(device, precision, shape):
    random = np.random.default_rng(0)
    x = random.integers(0, 4, (40, 64), np.uint8)
    w = random.integers(-4, 5, (64, 64), np.int8)
    source = build(
        """g (uint8[n, 64] x) => (float[n, 64] y) {
            m = MatMulInteger(x, w) f = Cast<to = 1>(m) s = Mul(f, k) a = Add(s, c) y = Sub(a, c)
        }""",
        w=w,
        k=np.float32(1 / 8),
        c=np.full(shape, 12582912, np.float32),
    )
    found = tiercel.load(source, device=device, precision=precision).run({"x": x})["y"]
    np.testing.assert_array_equal(found, np.round(x.astype(int) @ w / 8))


ROUNDINGS = {
    "alone": "a = Add(x, c) y = Sub(a, c)",
    "taken away first": "a = Sub(x, minus) y = Add(a, minus)",
    "added on the left": "a = Add(c, x) y = Add(minus, a)",
    "after a product": "m = MatMul(x, eye) a = Add(m, c) y = Sub(a, c)",
}


@everywhere
@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("steps", ROUNDINGS)
@pytest.mark.parametrize("shape", [(), (64,)], ids=["scalar", "list"])
@pytest.mark.parametrize("step", [1, 1 / 32])
@pytest.mark.parametrize(("code", "whole"), [(10, 1536), (16, 192)], ids=["float16", "bfloat16"])
def test_an_addition_rounds_in_16_bits(
    device, precision, optimize, steps, shape, step, code, whole
):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(code)
    source = build(
        f"""g (float[n, 64] given) => (float[n, 64] found) {{
            x = Cast<to = {code}>(given) {ROUNDINGS[steps]} found = Cast<to = 1>(y)
        }}""",
        c=np.full(shape, whole * step, dtype),
        minus=np.full(shape, -whole * step, dtype),
        eye=np.eye(64, dtype=dtype),
    )
    x = np.arange(-64, 64, dtype=np.float32).reshape(2, 64) / 8
    model = tiercel.load(source, device=device, precision=precision, optimize=optimize)
    np.testing.assert_array_equal(model.run({"given": x * step})["found"], np.round(x) * step)


@everywhere
def test_an_addition_rounds_among_float16_scores(device, precision):
    source = build(
        """g (float16[n, 8] q, float16[8, 8] k) => (float16[n, 8] y) {
            s = MatMul(q, k) a = Add(s, c) r = Sub(a, c) p = Softmax(r) y = MatMul(p, k)
        }""",
        c=np.float16(1536),
    )
    q = np.arange(-8, 8, dtype=np.float16).reshape(2, 8) / 8
    model = tiercel.load(source, device=device, precision=precision)
    found = model.run({"q": q, "k": np.eye(8, dtype=np.float16)})["y"]
    np.testing.assert_allclose(found, softmax(np.round(q).astype(float)), rtol=2e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=GPU)])
@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("terms", [("c", "r"), ("r", "c")], ids=["bias first", "residual first"])
def test_sums_do_not_start_from_an_input(device, rows, terms):
    random = np.random.default_rng(0)
    # Sixteenths, so that the sums are exact unless they start from c or r.
    x = random.integers(-4, 5, (rows, 64)).astype(np.float32)
    w = random.integers(-4, 5, (64, 64)).astype(np.float32) / 16
    source = build(
        f"""g (float[n, 64] x, float[64] c, float[n, 64] r) => (float[n, 64] y) {{
            m = MatMul(x, w) a = Add(m, {terms[0]}) y = Add(a, {terms[1]})
        }}""",
        w=w,
    )
    c = np.full(64, 12582912, np.float32)
    model = tiercel.load(source, device=device, precision="fp32")
    found = model.run({"x": x, "c": c, "r": np.tile(-c, (rows, 1))})["y"]
    np.testing.assert_array_equal(found, np.round(x @ w))


@everywhere
@pytest.mark.parametrize("rows", [2, 3000])
def test_the_small_scales_of_an_int8_product_are_kept(device, precision, rows):
    random = np.random.default_rng(0)
    w = random.integers(1, 128, (60, 24), np.int8)
    x = random.integers(1, 256, (rows, 60), np.uint8)
    scales = np.linspace(1e-4, 2e-4, 24, dtype=np.float32)
    source = build(
        """g (uint8[n, 60] x) => (float[n, 24] y) {
            a = DequantizeLinear(x, scale) b = DequantizeLinear(w, scales) y = MatMul(a, b)
        }""",
        w=w,
        scale=np.float32(1e-4),
        scales=scales,
    )
    found = tiercel.load(source, device=device, precision=precision).run({"x": x})["y"]
    np.testing.assert_allclose(found, x * 1e-4 @ (w * scales), rtol=2e-3)


def test_the_cpu_carries_float16_sums_through_a_dropout():
    source = build(
        """g (float16[n, 64] x, float16[64, 64] w) => (float[n, 64] y) {
            m = MatMul(x, w) d = Dropout(m, ratio, training) y = Cast<to = 1>(d)
        }""",
        ratio=np.float32(0.5),
        training=np.True_,
    )
    hundreds = np.full((64, 64), 100, np.float16)
    found = tiercel.load(source).run({"x": hundreds, "w": hundreds})["y"]
    assert set(found.flat) == {0, 2 * 64 * 100 * 100}
