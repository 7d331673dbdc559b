import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

import tiercel

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU"),
]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["fp32", "fp16"])
def gpu_model(request, affine):
    return tiercel.load(affine.source, device="cuda", precision=request.param)


def upload(torch, inputs):
    return {name: torch.from_numpy(array).cuda() for name, array in inputs.items()}


def test_host_arrays_give_host_arrays_in_many_threads(gpu_model, affine):
    def work(seed):
        inputs = affine.inputs(batch=1 + seed % 3, seed=seed)
        affine.check(gpu_model.run(inputs), inputs)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(40)))


def test_gpu_tensors_give_gpu_tensors_that_are_shared_in_place(gpu_model, affine, torch):
    inputs = affine.inputs()
    on_gpu = upload(torch, inputs)
    on_gpu["x"] = on_gpu["x"].t().contiguous().t()
    outputs = gpu_model.run(on_gpu)
    affine.check({name: tensor.numpy() for name, tensor in outputs.items()}, inputs)

    shared = {name: torch.from_dlpack(tensor) for name, tensor in outputs.items()}
    assert shared["y"].data_ptr() == torch.as_tensor(outputs["y"], device="cuda").data_ptr()
    del outputs
    gc.collect()
    gpu_model.run(upload(torch, affine.inputs(seed=5)))
    affine.check({name: tensor.cpu().numpy() for name, tensor in shared.items()}, inputs)


def test_a_run_waits_for_the_stream_that_makes_its_input(gpu_model, affine, torch):
    inputs = affine.inputs()
    source, late = upload(torch, inputs), upload(torch, affine.inputs(seed=9))
    gpu_model.run(late)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        late["x"].copy_(source["x"])
        outputs = gpu_model.run(late)
    affine.check({name: tensor.numpy() for name, tensor in outputs.items()}, inputs)


@pytest.mark.parametrize("own_stream", [False, True])
def test_queued_runs_fill_the_callers_tensors(gpu_model, affine, torch, own_stream):
    stream = torch.cuda.Stream() if own_stream else torch.cuda.default_stream()
    session = gpu_model.session(stream=stream.cuda_stream)
    outs = [{name: torch.zeros(4, 2, device="cuda") for name in ("y", "relu")} for _ in range(6)]
    for seed, out in enumerate(outs):
        session.enqueue(upload(torch, affine.inputs(seed=seed)), out=out)
    session.wait()
    for seed, out in enumerate(outs):
        affine.check({name: y.cpu().numpy() for name, y in out.items()}, affine.inputs(seed=seed))


def test_a_model_on_the_cpu_refuses_gpu_tensors(model, affine, torch):
    with pytest.raises(tiercel.InvalidArgumentError, match="cuda"):
        model.run(upload(torch, affine.inputs()))
