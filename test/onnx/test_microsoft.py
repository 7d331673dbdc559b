"""The com.microsoft operators, beside ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest

SCALE = np.float32(0.03)
ZERO = np.uint8(120)


@pytest.fixture
def check(models):
    return lambda op, inputs, **arguments: models.check(f"com.microsoft.{op}", inputs, **arguments)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes"),
    [
        ("Gelu", [], {}),
        ("QuickGelu", [], {}),
        ("BiasGelu", [[8]], {}),
        ("FastGelu", [[8]], {}),
        ("SkipLayerNormalization", [[2, 3, 8], [8], [8], [8]], {"outputs": ["y", "", "", "sum"]}),
        ("SkipSimplifiedLayerNormalization", [[2, 3, 8], [8]], {"epsilon": 0.1}),
        ("FusedMatMul", [[2, 5, 8]], {"transB": 1, "alpha": 0.5}),
        ("FusedMatMul", [[3, 2, 4]], {"transBatchA": 1, "transA": 1}),
        ("FusedConv", [[4, 3, 2], [4]], {"activation": "Clip", "activation_params": [0.0, 1.0]}),
    ],
)
def test_a_fusion(models, check, op, shapes, attributes):
    check(op, [models.floats(*shape) for shape in [[2, 3, 8], *shapes]], **attributes)


def test_other_fusions(models, check):
    f = models.floats
    check("FusedGemm", [f(3, 4), f(4, 5), f(5)], activation="LeakyRelu", activation_alpha=0.2)
    models.check("SimplifiedLayerNormalization", [f(2, 3, 8), f(8)], epsilon=1e-5, axis=-1)
    ids, mask = np.int32([[1, 5, 2], [0, 3, 3]]), np.int32([[1, 1, 1], [1, 0, 0]])
    tables = [f(6, 8), f(4, 8), f(2, 8), f(8), f(8)]
    check("EmbedLayerNormalization", [ids, mask, *tables, mask], outputs=3)


@pytest.mark.parametrize(
    "mask", [None, [3, 2], [3, 3, 0, 1], [[1, 1, 1], [1, 0, 1]], np.tri(3)[None].repeat(2, 0)]
)
def test_attention(models, check, mask):
    f = models.floats
    inputs = [f(2, 3, 8), f(8, 28), f(28), None if mask is None else np.int32(mask)]
    check("Attention", inputs, num_heads=2, qkv_hidden_sizes=[8, 8, 12], atol=1e-4)


def test_attention_with_a_past(models, check):
    f = models.floats
    inputs = [f(2, 3, 8), f(8, 24), f(24), None, f(2, 2, 2, 5, 4)]
    check("Attention", inputs, outputs=2, num_heads=2, unidirectional=1, atol=1e-4)


def test_multi_head_attention(models, check):
    f = models.floats
    mask = np.int32([[1, 1, 0, 1, 1], [0, 1, 1, 1, 1]])
    inputs = [f(2, 3, 8), f(2, 3, 8), f(2, 3, 8), f(24), mask, f(1, 2, 3, 5)]
    check("MultiHeadAttention", [*inputs, f(2, 2, 2, 4), f(2, 2, 2, 4)], outputs=3, num_heads=2)
    check("MultiHeadAttention", [f(2, 3, 8), f(2, 2, 5, 4), f(2, 2, 5, 4)], num_heads=2, scale=0.3)


@pytest.mark.parametrize(("batch", "past", "new"), [(2, 0, 5), (2, 4, 1), (1, 4, 3)])
@pytest.mark.parametrize("attributes", [{}, {"local_window_size": 2, "softcap": 2.0}])
def test_group_query_attention(models, check, batch, past, new, attributes):
    f = models.floats
    inputs = [f(batch, new, 64), f(batch, new, 32), f(batch, new, 32)]
    inputs += [f(batch, 2, past, 16), f(batch, 2, past, 16)]
    inputs += [np.int32([past + new - 1] * batch), np.int32(past + new), f(9, 8), f(9, 8)]
    heads = {"num_heads": 4, "kv_num_heads": 2}
    check("GroupQueryAttention", inputs, fed=7, outputs=3, do_rotary=1, **heads, **attributes)


@pytest.mark.parametrize("positions", [[2], [[0, 1, 2], [5, 3, 1]]])
@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(models, check, positions, interleaved):
    inputs = [models.floats(2, 3, 16), positions, models.floats(6, 4), models.floats(6, 4)]
    check("RotaryEmbedding", inputs, interleaved=interleaved)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("QLinearAdd", 2, {}),
        ("QLinearMul", 2, {}),
        ("QLinearSigmoid", 1, {}),
        ("QLinearLeakyRelu", 1, {"alpha": 0.2}),
        ("QLinearGlobalAveragePool", 1, {"channels_last": 1}),
        ("QLinearAveragePool", 1, {"kernel_shape": [2, 2]}),
        ("QLinearSoftmax", 1, {"axis": 1}),
    ],
)
def test_the_qlinear_family(models, op, operands, attributes):
    inputs = []
    for _ in range(operands):
        inputs += [models.integers(np.uint8, 2, 3, 4, 5), SCALE, ZERO]
    result = [np.float32(1 / 256), np.uint8(0)] if "Softmax" in op else [SCALE / 2, ZERO]
    model, feeds = models.node(f"com.microsoft.{op}", inputs + result, **attributes)
    if "Softmax" in op:
        model.graph.node[0].attribute.add(name="opset", type="INT", i=13)
    # Where a result falls on a half, the order of the roundings decides.
    models.compare(model, feeds, atol=1)


def test_quantized_products(models, check):
    f = models.floats
    a, b = models.integers(np.uint8, 3, 8), models.integers(np.int8, 8, 24) // 2
    scales, zero = np.abs(f(24)) / 100, np.zeros(24, np.int8)
    check("DynamicQuantizeMatMul", [f(2, 3, 8), b, scales, zero, f(24)], atol=1e-4)
    check("MatMulIntegerToFloat", [a, b, SCALE, scales, ZERO, zero, f(24)], atol=1e-4)
    gemm = [a, SCALE, ZERO, b.T, scales, zero, np.arange(24, dtype=np.int32)]
    check("QGemm", gemm, transB=1, alpha=0.5)
    check("QGemm", [*gemm, SCALE, ZERO], transB=1, atol=1)
    attention = [a[None], b, f(24), SCALE, SCALE / 10, None, ZERO, np.int8(0)]
    check("QAttention", attention, num_heads=2, atol=1e-4)
    check("QLinearConcat", [SCALE, ZERO, a, SCALE, ZERO, a, 2 * SCALE, ZERO], axis=1, fed=0)


@pytest.mark.parametrize("zeros", [False, True])
def test_block_quantized_weights(models, check, zeros):
    packed, scales = models.integers(np.uint8, 5, 3, 8), models.floats(5, 3)
    zero_points = [models.integers(np.uint8, 5, 2)] if zeros else []
    inputs = [models.floats(2, 40), packed, scales, *zero_points]
    check("MatMulNBits", inputs, K=40, N=5, bits=4, block_size=16, atol=1e-4)
    inputs = [packed[:, :2].reshape(5, 16), [[4, 0]], scales[:, :2]]
    inputs += [zero[:, :1] for zero in zero_points]
    check("GatherBlockQuantized", inputs, fed=0, block_size=16)


def test_a_quantized_lstm_is_that_of_its_real_weights(models):
    w, r = models.integers(np.int8, 2, 3, 8), models.integers(np.int8, 2, 2, 8)
    x, scales, zeros = models.floats(4, 1, 3), np.abs(models.floats(2, 8)) / 100, w[:, 0] // 8
    layer = {"hidden_size": 2, "direction": "bidirectional"}
    real = [(w - np.float32(zeros[:, None])) * scales[:, None], r * SCALE]
    expected = models.run(*models.node("LSTM", [x, *(y.swapaxes(1, 2) for y in real)], **layer))
    inputs = [x, w, r, *[None] * 5, scales, zeros, [SCALE, SCALE], np.int8([0, 0])]
    models.expect(*models.node("com.microsoft.DynamicQuantizeLSTM", inputs, **layer), expected)


def test_the_fusions_that_onnx_runtime_has_only_for_gpus(models):
    x, gamma, beta = models.floats(2, 3, 5, 4), models.floats(4), models.floats(4)

    def expect(op, inputs, y, **attributes):
        models.expect(*models.node(f"com.microsoft.{op}", inputs, **attributes), [y])

    expect("BiasAdd", [x, beta, x], 2 * x + beta)
    (gate,) = models.run(*models.node("Gelu", [(x + beta)[..., 2:]]))
    expect("BiasSplitGelu", [x, beta], (x + beta)[..., :2] * gate)
    groups = x.reshape(2, 15, 2, 2)
    deviation = np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    y = ((groups - groups.mean((1, 3), keepdims=True)) / deviation).reshape(x.shape) * gamma + beta
    expect("GroupNorm", [x, gamma, beta], y / (1 + np.exp(-y)), groups=2, activation=1)
    skip = models.floats(2, 4)
    inputs = [x - skip[:, None, None] - beta, gamma, beta, skip, beta]
    arguments = {"groups": 2, "activation": 0, "outputs": 2}
    models.expect(*models.node("com.microsoft.SkipGroupNorm", inputs, **arguments), [y, x])
    w = models.floats(4, 2, 3, 4)
    (y,) = models.run(*models.node("Conv", [np.moveaxis(x, 3, 1), np.moveaxis(w, 3, 1), beta]))
    expect("NhwcConv", [x, w, beta], np.moveaxis(y, 1, 3))
    (y,) = models.run(*models.node("Gelu", [x @ w[:, 0, 0] + beta], approximate="tanh"))
    expect("GemmFastGelu", [x, w[:, 0, 0], beta], y)


def test_qlinear_where(models, check):
    a, b = models.integers(np.uint8, 2, 3, 4)
    inputs = [a < b, a, SCALE, ZERO, b, SCALE / 3, ZERO, SCALE, np.uint8(100)]
    check("QLinearWhere", inputs)


def test_qlinear_reduce_mean(models):
    x = models.integers(np.uint8, 2, 3, 7)
    y = np.uint8(np.round((x.mean((1, 2)) - ZERO) * 2) + 100)
    inputs = [x, SCALE, ZERO, SCALE / 2, np.uint8(100)]
    model, feeds = models.node("com.microsoft.QLinearReduceMean", inputs, axes=[1, -1], keepdims=0)
    models.expect(model, feeds, [y])


def test_bytes_with_their_channels_last(models, check):
    x, w = models.integers(np.uint8, 2, 5, 6, 4), models.integers(np.int8, 3, 4, 3, 2) // 2
    inputs = [x, SCALE, ZERO, w, SCALE / 10, np.int8(0), SCALE, ZERO, np.int32([-900, 0, 900])]
    check("QLinearConv", inputs, channels_last=1, pads=[1, 0, 0, 1], atol=1)
    check("NhwcMaxPool", [x], kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 0, 1])


def test_quantized_embeddings(models, check):
    ids, mask = np.int32([[1, 5, 2], [0, 3, 3]]), np.int32([[1, 1, 1], [1, 0, 0]])
    tables = [models.integers(np.uint8, *shape) for shape in [(6, 8), (4, 8), (2, 8), [8], [8]]]
    scales, zeros = SCALE / np.float32([1, 2, 3, 4, 5]), np.uint8([120, 100, 0, 130, 255])
    check("QEmbedLayerNormalization", [ids, mask, *tables, mask, *scales, *zeros], outputs=2)


@pytest.mark.parametrize("quant_type", [0, 1])
def test_bitsandbytes_weights(models, check, quant_type):
    inputs = [models.floats(2, 21), models.integers(np.uint8, 74), models.floats(10)]
    check("MatMulBnb4", inputs, N=7, K=21, block_size=16, quant_type=quant_type)


@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("dilation", [1, 2])
def test_causal_convolution(models, last, dilation):
    x, state = models.floats(2, 4, 5), models.floats(2, 4, 2 * dilation)
    if last:
        x, state = x.swapaxes(1, 2).copy(), state.swapaxes(1, 2).copy()
    inputs = [x, models.floats(4, 1, 3), models.floats(4), state]
    attributes = {"channels_last": last, "dilation": dilation, "activation": "silu", "ndim": 1}
    for given in (inputs, inputs[:2]):
        models.check("com.microsoft.CausalConvWithState", given, outputs=2, **attributes)


@pytest.mark.parametrize(
    ("op", "shapes", "arguments"),
    [
        ("GatedAdd", [(2, 3, 4), (2, 3, 4), (2, 3, 1)], {}),
        ("GatedRMSNorm", [(2, 3, 8), (4,), (2, 3, 8)], {}),
        ("GatedRMSNorm", [(3, 4), (4,), (3, 4)], {"activation": "sigmoid", "epsilon": 0.5}),
        ("LinearAttentionGate", [(2, 3, 4), (4,), (4,), (2, 3, 4)], {"outputs": 2}),
        ("CDist", [(5, 3), (4, 3)], {"metric": "euclidean"}),
        ("CDist", [(5, 3), (4, 3)], {"metric": "sqeuclidean"}),
        ("GridSample", [(1, 2, 3, 4), (1, 2, 5, 2)], {"mode": "bilinear"}),
        ("TransposeMatMul", [(2, 3), (2, 4)], {"transA": 1}),
        ("Trilu", [(3, 4)], {"upper": 0}),
        ("UnfoldTensor", [(2, 7, 3)], {"dim": 1, "size": 3, "step": 2}),
    ],
)
def test_small_operators(models, op, shapes, arguments):
    inputs = [models.floats(*shape) for shape in shapes]
    models.check(f"com.microsoft.{op}", inputs, fed=len(inputs), **arguments)


def test_small_operators_with_indices(models):
    models.check("com.microsoft.ExpandDims", [models.floats(2, 3), np.int32(-1)])
    models.check("com.microsoft.GatherND", [models.floats(2, 3), np.int32([[1, 2], [0, 1]])])


def test_distances_far_from_the_origin(models):
    a, b = models.floats(5, 3) + 1000, models.floats(4, 3) + 1000
    expected = ((a[:, None] - b) ** 2).sum(-1)
    models.expect(*models.node("com.microsoft.CDist", [a, b], metric="sqeuclidean"), [expected])


def test_distances_beside_an_outlier(models):
    a, b = models.floats(5, 3), models.floats(40, 3)
    b[0] = 1e6
    expected = ((a[:, None] - b) ** 2).sum(-1)
    models.expect(*models.node("com.microsoft.CDist", [a, b], metric="sqeuclidean"), [expected])


@pytest.mark.parametrize("shape", [(1, 1), (5, 5), (3, 2, 4, 4)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_inverse(models, shape, dtype):
    # The large entries lie off the diagonal, so that rows must be exchanged.
    x = models.floats(*shape) * (1 - np.eye(shape[-1])) + 6 * np.roll(np.eye(shape[-1]), 1, 0)
    models.check("com.microsoft.Inverse", [x.astype(dtype)])


@pytest.mark.parametrize(
    "dtype", [np.int32, np.uint32, np.int64, np.uint64, np.float32, np.float64, object]
)
@pytest.mark.parametrize(("seed", "positive"), [(0, 1), (2**32 - 5, 0)])
def test_murmur_hash(models, dtype, seed, positive):
    if dtype is object:
        x = np.array([["Wäldern 隼 and more"[:n] for n in range(16)]], object)
    elif np.issubdtype(dtype, np.floating):
        x = models.floats(3, 9).astype(dtype)
    else:
        x = models.integers(dtype, 3, 9)
    model, feeds = models.node("com.microsoft.MurmurHash3", [x], seed=seed, positive=positive)
    [expected] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    np.testing.assert_array_equal(models.run(model, feeds)[0], expected, strict=True)
