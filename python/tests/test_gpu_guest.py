"""The GPU backend inside an application that captures CUDA graphs and forks."""

import gc
import os
import signal
import threading

import numpy as np
import onnx
import pytest

import tiercel

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU"),
]
WEIGHTS = np.random.default_rng(0).normal(0, 0.05, (256, 256)).astype(np.float32)
# Its temporaries get a block of the driver's to themselves, which a free really gives back.
ROWS = 200_000


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def source(onnx_bytes):
    model = onnx.load_from_string(
        onnx_bytes("""g (float[n, 256] x) => (float[n, 256] y) {
            a = MatMul(x, w) b = Tanh(a) y = MatMul(b, w)
        }""")
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    return model.SerializeToString()


def check(torch, x, y):
    w = torch.from_numpy(WEIGHTS).cuda()
    torch.testing.assert_close(y, (x @ w).tanh() @ w, atol=1e-4, rtol=0)


def test_a_captured_run_outlives_its_arena_and_its_model(torch, source):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    model = tiercel.load(source, device="cuda")
    session = model.session(stream=stream.cuda_stream)
    x, y = torch.zeros(2, ROWS, 256, device="cuda")
    torch.cuda.synchronize()
    session.run({"x": x}, out={"y": y})
    arena_bytes = session.arena_bytes
    assert arena_bytes >= ROWS * 256 * 4
    with torch.cuda.graph(graph, stream=stream):
        session.enqueue({"x": x}, out={"y": y})

    def replay():
        torch.cuda.empty_cache()
        bystanders = [torch.ones(ROWS, 512, device="cuda") for _ in range(8)]
        x.normal_()
        graph.replay()
        check(torch, x, y)
        assert all((tensor == 1).all() for tensor in bystanders)

    def free_bytes():
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    session.run({"x": np.zeros((2 * ROWS, 256), np.float32)})
    assert session.arena_bytes > arena_bytes
    replay()
    del session, model
    gc.collect()
    replay()
    # What the graph held goes back with the backend's next allocation.
    graph.reset()
    before = free_bytes()
    tiercel.load(source, device="cuda").run({"x": np.zeros((1, 256), np.float32)})
    assert free_bytes() - before > arena_bytes / 2


def test_a_run_that_cannot_be_captured_says_so_and_spares_the_capture(torch, source):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    session = tiercel.load(source, device="cuda").session(stream=stream.cuda_stream)
    x, y = torch.ones(2, 8, 256, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        with pytest.raises(tiercel.UnsupportedError, match="being captured"):
            session.run({"x": np.zeros((8, 256), np.float32)})
        session.enqueue({"x": x}, out={"y": y})
    graph.replay()
    check(torch, x, y)


def test_a_model_comes_and_goes_while_another_thread_captures(torch, source, onnx_bytes):
    inputs = {"x": np.ones((ROWS, 256), np.float32)}
    found = []
    convolution = onnx_bytes("""g (float[2, 16, 9, 9] x, float[16, 16, 3, 3] w)
        => (float[2, 16, 7, 7] y) { y = Conv(x, w) }""")
    images = {"x": np.ones((2, 16, 9, 9), np.float32), "w": np.ones((16, 16, 3, 3), np.float32)}

    def use():
        found.append(np.array(tiercel.load(convolution, device="cuda").run(images)["y"]))
        model = tiercel.load(source, device="cuda")
        for rows in (8, ROWS, ROWS, ROWS):
            found.append(np.array(model.run({"x": inputs["x"][:rows]})["y"]))

    count, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="global"):
        count += 1
        thread = threading.Thread(target=use)
        thread.start()
        thread.join()
        count += 1
    graph.replay()
    assert (count.item(), len(found), set(found[0].flat)) == (2, 5, {16 * 9})
    check(torch, torch.from_numpy(inputs["x"]).cuda(), torch.from_numpy(found[-1]).cuda())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_an_error_and_the_parent_goes_on(source):
    inputs = {"x": np.ones((100, 256), np.float32)}
    model = tiercel.load(source, device="cuda")
    session = model.session()
    for _ in range(3):  # Launched, recorded and replayed.
        expected = session.run(inputs)["y"]
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(20)
            for use in (session.run, model.run, lambda _: tiercel.load(source, device="cuda")):
                with pytest.raises(tiercel.Error, match="forked"):
                    use(inputs)
            del session, model
            gc.collect()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    np.testing.assert_array_equal(session.run(inputs)["y"], expected)
