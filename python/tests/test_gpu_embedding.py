"""What only a real GPU can show of the embedding API."""

import ctypes
import subprocess
import sys
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

import tiercel

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU"),
]

CUSTOM = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "com.example": 1]>
    g (float[n] x) => (float[n] y) {
        negative = Neg(x)
        copied = com.example.Copy(negative)
        y = Add(copied, copied)
    }""").SerializeToString()

Run = CFUNCTYPE(c_void_p, c_void_p, c_void_p)


class Operator(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("context", c_void_p),
        ("run_cpu", Run),
        ("run_cuda", Run),
    ]


class ModelOptions(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("device", c_char_p),
        ("others", c_size_t * 8),
        ("operators", POINTER(POINTER(Operator))),
        ("operator_count", c_size_t),
    ]


def test_a_cuda_operator_queues_its_work_on_the_sessions_stream(tmp_path):
    lite = ctypes.CDLL(str(next(Path(tiercel.__file__).parent.rglob("libtiercel_lite.so*"))))
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        function = getattr(lite, f"tiercel_{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    shape = (c_int64 * 1)(1000)
    seen = []

    @Run
    def copy(_, context):
        context, target = c_void_p(context), c_void_p()
        source = call("call_input", context, c_size_t(0))
        call("call_make_output", context, c_size_t(0), 1, shape, byref(target))
        addresses = call("tensor_data", target), call("tensor_data", source)
        result = driver.cuMemcpyDtoDAsync_v2(
            *addresses, c_size_t(4000), call("call_cuda_stream", context)
        )
        seen.append((ctypes.string_at(call("tensor_device", source)), result))

    (tmp_path / "m.onnx").write_bytes(CUSTOM)
    tiercel.convert(tmp_path / "m.onnx", tmp_path / "m.tier", custom_operators=["com.example.Copy"])
    operator = Operator(ctypes.sizeof(Operator), b"com.example.Copy", run_cuda=copy)
    options = ModelOptions(
        ctypes.sizeof(ModelOptions),
        b"cuda",
        operators=ctypes.pointer(ctypes.pointer(operator)),
        operator_count=1,
    )
    model, session, x, y = (c_void_p() for _ in range(4))
    arrays = np.zeros((2, 1000), np.float32)
    assert not call("model_load", bytes(tmp_path / "m.tier"), byref(options), byref(model))
    assert not call("session_create", model, None, byref(session))
    for array, tensor in zip(arrays, (x, y), strict=True):
        assert not call(
            "tensor_wrap",
            c_void_p(array.ctypes.data),
            c_int32(1),
            1,
            shape,
            None,
            None,
            byref(tensor),
        )
    for start in range(4):
        arrays[0] = np.arange(start, start + 1000)
        assert not call(
            "session_run", session, None, byref(x), c_size_t(1), None, byref(y), c_size_t(1)
        )
        np.testing.assert_array_equal(arrays[1], -2 * arrays[0])
    assert seen == [(b"cuda:0", 0)] * 4
    for kind, handle in [("tensor", x), ("tensor", y), ("session", session), ("model", model)]:
        call(f"{kind}_free", handle)


def test_a_python_operator_runs_on_the_host_inside_a_gpu_model():
    model = tiercel.load(CUSTOM, device="cuda", operators={"com.example.Copy": lambda x: x})
    assert model.run({"x": [1, 2]})["y"].tolist() == [-2, -4]


def test_over_the_devices_limit_a_run_fails_and_a_smaller_one_succeeds(affine):
    model = tiercel.load(affine.source, device="cuda", device_memory_limit=64 << 20)
    with pytest.raises(tiercel.OutOfMemoryError, match=f"needed.* {64 << 20} are allowed"):
        model.run(affine.inputs(batch=4_000_000))
    affine.check(model.run(affine.inputs()), affine.inputs())


def test_torch_may_be_imported_before_or_after(onnx_path):
    pytest.importorskip("torch")
    ours = f"""
import tiercel
model = tiercel.load({str(onnx_path)!r}, device="cuda")
model.run({{"x": [[1, 2, 3]], "bias": [0, 0]}})
"""
    theirs = "import torch\ntorch.ones(8, 8).cuda() @ torch.ones(8, 8).cuda()\n"
    together = """
stream = torch.cuda.Stream()
session = model.session(stream=stream.cuda_stream)
with torch.cuda.stream(stream):
    x, bias, y = (torch.ones(shape, device="cuda") for shape in [(1, 3), (2,), (1, 2)])
    session.enqueue({"x": x, "bias": bias}, out={"y": y})
    assert y.tolist() == [[0, 9]]
"""
    scripts = [ours + theirs + together, theirs + ours + together]
    processes = [subprocess.Popen([sys.executable, "-c", script]) for script in scripts]
    assert [process.wait() for process in processes] == [0, 0]
