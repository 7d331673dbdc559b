"""The GPU backend's settings, and requests at or past what a GPU can do."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import tiercel

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU"),
]


@pytest.fixture(scope="module")
def network(onnx_bytes):
    """Convolutions and then an encoder layer: every family of kernels, each feeding the next."""
    source = onnx_bytes("""
        network (float[batch, 3, side, side] x) => (float[batch, 64] y)
        <int64[3] rows = {0, 64, -1}, int64[4] heads = {0, 0, 2, 32}, int64[3] merged = {0, 0, 64},
         int64[1] tokens = {1}> {
            a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, stem)
            b = Relu(a)
            c = Conv<pads = [1, 1, 1, 1], group = 64>(b, depthwise)
            d = Conv(c, pointwise)
            e = Add(d, b)
            f = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(e)
            g = Reshape(f, rows)
            h = Transpose<perm = [0, 2, 1]>(g)
            i = MatMul(h, project)
            j = Reshape(i, heads)
            q = Transpose<perm = [0, 2, 1, 3]>(j)
            k = Transpose<perm = [0, 2, 3, 1]>(j)
            scores = MatMul(q, k)
            shares = Softmax(scores)
            l = MatMul(shares, q)
            m = Transpose<perm = [0, 2, 1, 3]>(l)
            n = Reshape(m, merged)
            o = Add(n, h)
            p = LayerNormalization(o, scale)
            r = MatMul(p, last)
            s = Gelu(r)
            y = ReduceMean<keepdims = 0>(s, tokens)
        }""")
    model = onnx.load_from_string(source)
    random = np.random.default_rng(0)
    shapes = {"stem": (64, 3, 3, 3), "depthwise": (64, 1, 3, 3), "pointwise": (64, 64, 1, 1)}
    shapes |= {"project": (64, 64), "scale": (64,), "last": (64, 64)}
    for name, shape in shapes.items():
        weights = random.normal(0, 1 if name == "scale" else 0.1, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model.SerializeToString()


def pictures(batch, side):
    return {"x": np.random.default_rng(1).standard_normal((batch, 3, side, side), np.float32)}


def assert_agrees_with_the_cpu(network, inputs, found, tolerance):
    expected = tiercel.load(network).run(inputs)["y"]
    assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("setting", ["DEPENDENT_LAUNCH", "GRAPHS"])
@pytest.mark.parametrize("precision", ["fp32", "tf32", "fp16", "bf16"])
def test_runs_agree_bit_for_bit(network, monkeypatch, setting, precision):
    results = set()
    for value in "01":
        monkeypatch.setenv(f"TIERCEL_CUDA_{setting}", value)
        model = tiercel.load(network, device="cuda", precision=precision)
        for _ in range(20):
            model.run({"x": -pictures(5, 44)["x"]})  # Leaves other values in the arena.
            results.add(model.run(pictures(5, 44))["y"].tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    ("capability", "precision", "tolerance"),
    [
        (75, "fp32", 1e-5),
        (75, "fp16", 3e-3),
        (80, "tf32", 3e-3),
        (80, "fp16", 3e-3),
        (89, "bf16", 3e-2),
        (120, "bf16", 3e-2),
        (120, "fp16", 3e-3),
    ],
)
def test_every_generation_of_kernels_agrees(network, monkeypatch, capability, precision, tolerance):
    monkeypatch.setenv("TIERCEL_CUDA_MAX_CAPABILITY", str(capability))
    inputs = pictures(3, 36)
    found = tiercel.load(network, device="cuda", precision=precision).run(inputs)["y"]
    assert_agrees_with_the_cpu(network, inputs, found, tolerance)


@pytest.mark.parametrize("capability", [80, 120])
@pytest.mark.parametrize("operator", ["MatMul", "Conv"])
@pytest.mark.parametrize(
    ("precision", "bits"), [("fp32", 23), ("tf32", 10), ("fp16", 10), ("bf16", 7)]
)
def test_products_keep_the_bits_of_their_precision(
    onnx_bytes, monkeypatch, capability, operator, precision, bits
):
    """Under tf32 the tensors are float32, so only a tensor core can have dropped the other bits."""
    monkeypatch.setenv("TIERCEL_CUDA_MAX_CAPABILITY", str(capability))
    text = (
        f"product (float[n, 128, 16, 128] x) => (float[n, 128, 16, 128] y) {{y = {operator}(x, w)}}"
    )
    model = onnx.load_from_string(onnx_bytes(text))
    identity = np.eye(128, dtype=np.float32)
    weights = identity if operator == "MatMul" else identity[:, :, None, None]
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    x = np.float32(1 + 2.0 ** -np.arange(1, 24))
    loaded = tiercel.load(model.SerializeToString(), device="cuda", precision=precision)
    y = loaded.run({"x": np.resize(x, (4, 128, 16, 128))})["y"].ravel()[: len(x)]
    assert np.flatnonzero(y == x).tolist() == list(range(bits))


def test_a_precision_that_the_gpu_lacks_is_an_error(network, monkeypatch):
    monkeypatch.setenv("TIERCEL_CUDA_MAX_CAPABILITY", "75")
    with pytest.raises(tiercel.Error, match="bf16"):
        tiercel.load(network, device="cuda", precision="bf16")


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("fp16", 3e-3)])
def test_a_batch_past_the_grids_limit(network, precision, tolerance):
    few = pictures(7, 8)
    many = {"x": np.tile(few["x"], (10_000, 1, 1, 1))}
    found = tiercel.load(network, device="cuda", precision=precision).run(many)["y"]
    assert_agrees_with_the_cpu(network, few, found[-7:], tolerance)
    assert_agrees_with_the_cpu(network, few, found[:7], tolerance)


def test_tuning_keeps_its_winners_and_the_answers(network, monkeypatch, tmp_path):
    monkeypatch.setenv("TIERCEL_CUDA_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "network.onnx"
    path.write_bytes(network)
    bench = [sys.executable, "-m", "tiercel", "bench", path, "--device", "cuda", "--runs", "1"]
    bench += ["--precision", "fp16", "--shape", "3x3x36x36"]
    files = []
    for flags in ([], ["--tune"]):
        subprocess.run([*bench, *flags], check=True)
        files.append(len(list((tmp_path / "cache").iterdir())))
    assert files[1] > files[0] > 0
    inputs = pictures(3, 36)
    found = tiercel.load(network, device="cuda", precision="fp16").run(inputs)["y"]
    assert_agrees_with_the_cpu(network, inputs, found, 3e-3)


@pytest.fixture(scope="module")
def table(onnx_bytes):
    """Builds the sums of all pairs, and reads that table back in three ways."""
    source = onnx_bytes("""
        table (float[rows, 1] a, float[columns] b, int64[n] picks)
            => (float[rows] tops, float[columns] means, float[n, columns] picked)
        <int64[1] down = {0}, int64[1] across = {1}> {
            sums = Add(a, b)
            tops = ReduceMax<keepdims = 0>(sums, across)
            means = ReduceMean<keepdims = 0>(sums, down)
            picked = Gather(sums, picks)
        }""")
    return tiercel.load(source, device="cuda")


def check_table(table, size, picks=(0, -1)):
    a = np.arange(size, dtype=np.float32)[:, None] % 101
    b = np.arange(size, dtype=np.float32) % 13
    outputs = table.run({"a": a, "b": b, "picks": np.array(picks)})
    np.testing.assert_array_equal(outputs["tops"], a[:, 0] + b.max())
    np.testing.assert_allclose(outputs["means"], a.mean() + b, rtol=1e-5)
    np.testing.assert_array_equal(outputs["picked"], a[list(picks)] + b)


def test_a_tensor_past_two_billion_elements(table):
    try:
        check_table(table, 47_000)
    except tiercel.OutOfMemoryError:
        pytest.skip("needs 9 GB on the GPU")


def test_a_small_request_succeeds_after_memory_ran_out(table):
    with pytest.raises(tiercel.OutOfMemoryError, match="GPU"):
        check_table(table, 500_000)
    check_table(table, 100)


def test_a_fault_in_the_process_is_not_called_a_shortage(onnx_bytes):
    """The application's own kernel traps, which ends the context."""
    script = """if True:
        import ctypes, sys, numpy as np, tiercel
        model = tiercel.load(sys.stdin.buffer.read(), device="cuda")
        model.run({"x": np.zeros(1, np.float32)})
        driver = ctypes.CDLL("libcuda.so.1")
        context, module, kernel = (ctypes.c_void_p() for _ in range(3))
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxSetCurrent(context)
        code = b".version 7.0\\n.target sm_75\\n.address_size 64\\n.entry fail() { trap; }"
        driver.cuModuleLoadData(ctypes.byref(module), code)
        driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"fail")
        driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
        assert driver.cuCtxSynchronize() != 0
        try:
            model.run({"x": np.zeros(1 << 20, np.float32)})
        except tiercel.Error as error:
            print(type(error).__name__, error)
        """
    source = onnx_bytes("negate (float[n] x) => (float[n] y) {y = Neg(x)}")
    process = subprocess.run([sys.executable, "-c", script], input=source, stdout=subprocess.PIPE)
    assert (process.returncode, process.stdout.split()[0]) == (0, b"DeviceError")


def test_an_index_out_of_range_is_named_and_then_forgotten(table):
    for _ in range(3):  # Launched, captured and replayed.
        with pytest.raises(tiercel.InvalidArgumentError, match=r"Gather.*\b10\b"):
            check_table(table, 10, picks=(0, 10))
        check_table(table, 10)
