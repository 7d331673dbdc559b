"""Checks and times networks of real size, with seeded weights. It needs no PyTorch."""

import statistics
import time
import timeit
from collections import Counter

import numpy as np
import pytest

import tiercel
from test.packages.networks import Network, mobilenet_v2
from test.zoo.engines import FP32_TOLERANCE, relative_error

# The precision, whether cooperative matrices may be used, and the error that `tiercel diff` allows.
MODES = {"fp32": ("fp32", 1, FP32_TOLERANCE), "fp16": ("fp16", 1, 0.02), "plain": ("fp16", 0, 0.02)}


def resnet50(folder):
    net = Network()

    def conv(x, inputs, outputs, size=1, stride=1):
        weights = net.weight(outputs, inputs, size, size, fan_in=inputs * size * size)
        operator = f"Conv<strides={[stride] * 2}, pads={[size // 2] * 4}>"
        return net(operator, x, weights, net.weight(outputs))

    x, width = net("Relu", conv("x", 3, 64, 7, 2)), 64
    x = net("MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>", x)
    for inner, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            stride = 2 if block == 0 and inner > 64 else 1
            y = net("Relu", conv(net("Relu", conv(x, width, inner)), inner, inner, 3, stride))
            shortcut = x if block else conv(x, width, 4 * inner, 1, stride)
            x, width = net("Relu", net("Add", conv(y, inner, 4 * inner), shortcut)), 4 * inner
    x = net("Flatten", net("GlobalAveragePool", x))
    y = net("Gemm", x, net.weight(width, 1000, fan_in=width), net.weight(1000))
    return net.save(folder, (1, 3, 224, 224), y)


def mobilenet(folder):
    return mobilenet_v2(folder, 224)


def vit_encoder(folder):
    """The twelve layers of ViT-B/16, without its patches and its head."""
    net = Network()

    def linear(x, inputs=768, outputs=768):
        product = net("MatMul", x, net.weight(inputs, outputs, fan_in=inputs))
        return net("Add", product, net.weight(outputs))

    def norm(x):
        return net("LayerNormalization", x, net.weight(768, fan_in=1), net.weight(768))

    def heads(x, order):
        split = net("Reshape", linear(x), net.constant(np.array([1, 197, 12, 64])))
        return net(f"Transpose<perm={order}>", split)

    x = "x"
    for _ in range(12):
        y = norm(x)
        scores = net("MatMul", heads(y, [0, 2, 1, 3]), heads(y, [0, 2, 3, 1]))
        shares = net("Softmax", net("Mul", scores, net.constant(np.array(0.125, np.float32))))
        y = net("Transpose<perm=[0, 2, 1, 3]>", net("MatMul", shares, heads(y, [0, 2, 1, 3])))
        x = net("Add", x, linear(net("Reshape", y, net.constant(np.array([1, 197, 768])))))
        x = net("Add", x, linear(net("Gelu", linear(norm(x), 768, 3072)), 3072))
    return net.save(folder, (1, 197, 768), norm(x))


def gemm_4096(folder):
    """137 billion operations."""
    net = Network()
    return net.save(folder, (4096, 4096), net("MatMul", "x", net.weight(4096, 4096, fan_in=4096)))


@pytest.fixture(scope="module", params=[mobilenet, resnet50, vit_encoder, gemm_4096])
def network(request, tmp_path_factory):
    if not request.config.getoption("full_size"):
        pytest.skip("needs --full-size")
    return request.param(tmp_path_factory.mktemp("network"))


@pytest.mark.parametrize("mode", MODES)
def test_network(network, mode, monkeypatch, record_property):
    (path, x, expected), (precision, matrices, tolerance) = network, MODES[mode]
    monkeypatch.setenv("TIERCEL_VULKAN_CACHE", "none")
    monkeypatch.setenv("TIERCEL_VULKAN_COOPERATIVE_MATRICES", str(matrices))
    start = time.perf_counter()
    session = tiercel.load(path, device="vulkan", precision=precision).session()
    session.run({"x": x})
    first = time.perf_counter() - start
    times = []
    while len(times) < 2 or sum(times) < 0.2:
        times.append(timeit.timeit(lambda: session.run({"x": x}), number=1))
    error = relative_error(session.run({"x": x})["y"], expected)
    session.profiling = True
    session.run({"x": x})
    kernels = Counter()
    for step in session.steps:
        kernels[step.kernel] += step.milliseconds
    slowest = ", ".join(f"{name} {ms:.2f}" for name, ms in kernels.most_common(4))
    median = 1000 * statistics.median(times)
    record_property("error", f"{error:.1e}; first {first:.2f} s; then {median:.2f} ms ({slowest})")
    assert error <= tolerance
    assert {step.device for step in session.steps} == {"vulkan:0"}
