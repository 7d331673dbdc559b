"""What a lowered precision means on the CPU."""

from pathlib import Path

import numpy as np
import pytest

import tiercel

HAS_BF16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
# Lost by rounding to bfloat16, which keeps eight bits.
SMALL = 2.0**-12


@pytest.fixture
def source(onnx_bytes):
    return onnx_bytes(f"""
        g (float[n, 2] x) => (float[n, 1] y, float[n, 2] z)
        <float[2, 1] w = {{{1 + SMALL}, {SMALL}}}, float[1] bias = {{{2 + SMALL}}}> {{
            product = MatMul(x, w)
            y = Add(product, bias)
            z = Mul(x, y)
        }}""")


@pytest.mark.skipif(not HAS_BF16, reason="needs a processor with AVX-512 BF16")
def test_bf16_rounds_only_the_factors_of_products(source, monkeypatch):
    monkeypatch.delenv("TIERCEL_CPU_ISA", raising=False)
    x = np.tile(np.float32([1 + SMALL, 1]), (2000, 1))
    outputs = tiercel.load(source, precision="bf16").run({"x": x})
    np.testing.assert_array_equal(outputs["y"], np.float32(3 + 2 * SMALL))
    np.testing.assert_array_equal(outputs["z"], x * outputs["y"])


def test_bf16_is_an_error_where_the_processor_lacks_it(source, monkeypatch):
    monkeypatch.setenv("TIERCEL_CPU_ISA", "avx2")
    with pytest.raises(tiercel.UnsupportedError, match="cpu cannot compute in bf16"):
        tiercel.load(source, precision="bf16")
