"""Other libraries' GPU memory: `__cuda_array_interface__`, the stand-in and torch.compile."""

import gc
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import tiercel
import tiercel.onnxruntime as ort

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU"),
]

CUDA = "CUDAExecutionProvider"


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def only_interface(tensor, **more):
    return SimpleNamespace(__cuda_array_interface__=tensor.__cuda_array_interface__ | more)


def test_a_cuda_interface_is_read_after_its_stream_and_written(affine, torch):
    model = pickle.loads(pickle.dumps(tiercel.load(affine.source, device="cuda")))
    inputs, stream = affine.inputs(), torch.cuda.Stream()
    source = torch.from_numpy(inputs["x"]).cuda()
    x, y = torch.zeros(3, 4, device="cuda").t(), torch.zeros(4, 2, device="cuda")
    model.run({**inputs, "x": only_interface(x)})
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)
        x.copy_(source)
    late = only_interface(x, version=3, stream=stream.cuda_stream)
    outputs = model.run({**inputs, "x": late}, out={"y": only_interface(y)})
    affine.check({"y": y.cpu().numpy(), "relu": outputs["relu"].numpy()}, inputs)


def test_a_value_on_the_gpu_is_filled_shared_and_outlived(torch):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    value = ort.OrtValue.ortvalue_from_numpy(array, "cuda", 0)
    assert (value.device_name(), value.shape()) == ("cuda", [2, 3])
    np.testing.assert_array_equal(value.numpy(), array)
    shared = torch.from_dlpack(value)
    assert shared.data_ptr() == value.data_ptr() == ort.OrtValue.from_dlpack(shared).data_ptr()
    value.update_inplace(-array)
    del value
    gc.collect()
    np.testing.assert_array_equal(shared.cpu().numpy(), -array)


@pytest.mark.parametrize("x_on_gpu", [False, True])
def test_each_bound_output_goes_to_its_own_device(affine, x_on_gpu):
    session, inputs = ort.InferenceSession(affine.source), affine.inputs()
    session.set_providers([CUDA])
    assert session.get_providers()[0] == CUDA and session.model.device == "cuda:0"
    x = ort.OrtValue.ortvalue_from_numpy(inputs["x"], "cuda" if x_on_gpu else "cpu")
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_cpu_input("bias", inputs["bias"])
    binding.bind_output("y", "cuda")
    binding.bind_output("relu")
    session.run_with_iobinding(binding)
    assert [value.device_name() for value in binding.get_outputs()] == ["cuda", "cpu"]
    for y, relu in (binding.copy_outputs_to_cpu(), session.run(None, {**inputs, "x": x})):
        affine.check({"y": y, "relu": relu}, inputs)


def test_pytorchs_tensors_are_bound_by_address(onnx_bytes, torch):
    source = onnx_bytes("g (float[n] x) => (float[n] y) { y = Add(x, x) }")
    stream = {"user_compute_stream": str(torch.cuda.Stream().cuda_stream)}
    session = ort.InferenceSession(source, providers=[(CUDA, stream)])
    x, y = torch.arange(3.0, device="cuda"), torch.zeros(3, device="cuda")
    for target in (y, x):
        binding = session.io_binding()
        binding.bind_input("x", "cuda", 0, np.float32, x.shape, x.data_ptr())
        binding.bind_output("y", "cuda", 0, np.float32, target.shape, target.data_ptr())
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        assert target.tolist() == binding.copy_outputs_to_cpu()[0].tolist() == [0, 2, 4]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_compiled_module_stays_on_the_gpu_and_in_its_stream(torch, dtype):
    pytest.importorskip("onnxscript")
    torch.compiler.reset()
    like = {"device": "cuda", "dtype": getattr(torch, dtype)}
    module = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU()).to(**like)
    compiled = torch.compile(module, backend="tiercel")
    with torch.no_grad():
        for parameter in module.parameters():  # Small whole numbers give exact results.
            parameter.copy_(torch.randint(-4, 4, parameter.shape))
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for batch in (2, 3, 5, 1, 5):
                x = torch.zeros(batch, 8, **like)
                torch.cuda._sleep(10_000_000)
                x.random_(-4, 4)
                torch.testing.assert_close(compiled(x), module(x), rtol=0, atol=0)


def test_a_compiled_call_is_queued_and_still_reports_its_own_bad_index(torch):
    pytest.importorskip("onnxscript")
    torch.compiler.reset()
    table, relu = torch.nn.Embedding(5, 8).cuda(), torch.nn.Sequential(torch.nn.ReLU())
    lookup, rectify = (torch.compile(module, backend="tiercel") for module in (table, relu))
    ids = torch.randint(5, (20, 6), device="cuda")
    with torch.no_grad():
        rows = table(ids)
        for _ in range(2):  # Each input is freed at once, and its memory is used again.
            found = [rectify(lookup(row.clone())) for row in ids]
            assert torch.equal(torch.stack(found), rows.relu())
        x, y = torch.zeros_like(rows[0]), None
        for _ in range(4):  # The first runs on these addresses are recorded.
            del y
            y = rectify(x)
        del y
        torch.cuda._sleep(500_000_000)
        y = rectify(x.copy_(rows[0]))
        assert not torch.cuda.current_stream().query()
        assert torch.equal(y, rows[0].relu())
        with pytest.raises(tiercel.InvalidArgumentError):
            lookup(ids[0] + 5)
        assert torch.equal(lookup(ids[1]), rows[1])
