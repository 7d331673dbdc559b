"""ONNX Runtime's mixtures of experts."""

import numpy as np
import pytest

EXPERTS, WIDTH, HIDDEN = 4, 64, 32
GPT_OSS = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "swiglu_limit": 1.5,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
}


def routed(models, *shape):
    return [models.floats(*shape, WIDTH), models.floats(int(np.prod(shape)), EXPERTS)]


def layer(models, columns, rows):
    return [models.floats(EXPERTS, columns, rows) / 8, models.floats(EXPERTS, columns)]


@pytest.mark.parametrize("tokens", [(1,), (2, 5)])
@pytest.mark.parametrize(("k", "normalize"), [(1, 0), (2, 0), (3, 1)])
@pytest.mark.parametrize(
    "activation",
    [*({"activation_type": name} for name in ["relu", "gelu", "silu", "identity"]), GPT_OSS],
)
def test_float_experts(models, tokens, k, normalize, activation):
    first = layer(models, HIDDEN * (2 if activation is GPT_OSS else 1), WIDTH)
    inputs = routed(models, *tokens) + first + layer(models, WIDTH, HIDDEN)
    attributes = {"k": k, "normalize_routing_weights": normalize, **activation}
    models.check("com.microsoft.MoE", inputs, fed=2, **attributes)


@pytest.mark.parametrize("fusion", [0, 2])
def test_the_other_layouts_of_swiglu(models, fusion):
    """ONNX Runtime's CPU kernel takes only the interleaved one."""
    start, last = routed(models, 6), layer(models, WIDTH, HIDDEN)
    first = layer(models, 2 * HIDDEN, WIDTH)
    interleaved = models.node("com.microsoft.MoE", start + first + last, fed=2, k=2, **GPT_OSS)
    gate, linear = ([x[:, part::2] for x in first] for part in (0, 1))
    joined = [np.concatenate(pair, 1) for pair in zip(gate, linear, strict=True)]
    inputs = start + (joined + last if fusion else gate + last + linear)
    attributes = GPT_OSS | {"swiglu_fusion": fusion}
    model = models.node("com.microsoft.MoE", inputs, fed=2, k=2, **attributes)
    models.expect(*model, models.run(*interleaved))


def quantized_layer(models, columns, rows, bits, block):
    """Its codes, scales and bias, and its zero points."""
    blocks = (rows // block,) if block else ()
    scales = abs(models.floats(EXPERTS, columns, *blocks)) / 2 ** (bits + 2)
    zeros = (columns, -(-blocks[0] * bits // 8)) if block else (columns * bits // 8,)
    codes = models.integers(np.uint8, EXPERTS, columns, rows * bits // 8)
    bias = models.floats(EXPERTS, columns)
    return [codes, scales, bias], models.integers(np.uint8, EXPERTS, *zeros)


@pytest.mark.parametrize(("bits", "block"), [(4, 0), (4, 16), (4, 32), (8, 0), (2, 16)])
@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize("normalize", [0, 1])
@pytest.mark.parametrize("own_weights", [False, True])
def test_quantized_experts(models, bits, block, zero_points, normalize, own_weights):
    first, first_zeros = quantized_layer(models, 2 * HIDDEN, WIDTH, bits, block)
    last, last_zeros = quantized_layer(models, WIDTH, HIDDEN, bits, block)
    inputs = routed(models, 7) + first + last + [None] * 3
    inputs += [first_zeros, last_zeros, None] if zero_points else [None] * 3
    inputs += [abs(models.floats(7, EXPERTS))] if own_weights else []
    attributes = {"k": 2, "normalize_routing_weights": normalize, "expert_weight_bits": bits}
    attributes |= {"block_size": block} if block else {}
    models.check("com.microsoft.QMoE", inputs, fed=2, **attributes, **GPT_OSS)
