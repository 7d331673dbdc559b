"""Large arrays on their way to a GPU and back, and pinned ones."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tiercel

NO_GPU = pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU")
ON_THE_GPU = pytest.param("cuda", marks=[pytest.mark.gpu, NO_GPU])


@pytest.fixture(params=["cpu", ON_THE_GPU])
def model(request, onnx_bytes):
    graph = """m (int32[n] a, int32[n] b) => (int32[n] sum, int32[n] difference) {
        sum = Add(a, b)
        difference = Sub(a, b)
    }"""
    return tiercel.load(onnx_bytes(graph), device=request.param)


def draw(count, seed=0):
    a, b = np.random.default_rng(seed).integers(-(2**30), 2**30, (2, count), np.int32)
    return {"a": a, "b": b}


def check(outputs, inputs):
    assert np.array_equal(outputs["sum"], inputs["a"] + inputs["b"])
    assert np.array_equal(outputs["difference"], inputs["a"] - inputs["b"])


def test_arrays_of_any_size_arrive_whole_in_many_threads(model):
    def work(count):
        inputs = draw(count, seed=count)
        check(model.run(inputs), inputs)

    counts = [2**16 - 1, 2**16, 2**17 + 1, 10**6, 11_000_003, 70_000, 5 * 2**20] * 2
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, counts))


def test_a_result_that_is_kept_is_not_overwritten(model):
    runs = [(model.run(inputs), inputs) for inputs in (draw(10**6, seed) for seed in range(3))]
    part = runs.pop()[0]["sum"][::2]
    copy = part.copy()
    for seed in range(3, 7):
        model.run(draw(10**6, seed))
    assert np.array_equal(part, copy)
    for outputs, inputs in runs:
        check(outputs, inputs)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_read_and_free_results(model):
    inputs = draw(10**6)
    outputs = model.run(inputs)
    if (child := os.fork()) == 0:
        same = np.array_equal(outputs["sum"], inputs["a"] + inputs["b"])
        del outputs
        os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_two_runs_are_in_flight_between_pinned_arrays(model):
    def pinned(names):
        return {name: model.pinned_empty(10**6, np.int32) for name in names}

    lanes = [
        (model.session(stream="own"), pinned("ab"), pinned(["sum", "difference"])) for _ in range(2)
    ]
    for seed in range(3):
        for lane, (session, inputs, out) in enumerate(lanes):
            for name, array in draw(10**6, 2 * seed + lane).items():
                inputs[name][:] = array
            session.enqueue(inputs, out=out)
        for session, inputs, out in lanes:
            session.wait()
            check(out, inputs)


def test_too_much_pinned_memory_is_an_error_and_less_is_not(model):
    with pytest.raises(tiercel.OutOfMemoryError):
        model.pinned_empty(2**47, np.uint8)
    array = model.pinned_empty((2, 3), np.float16)
    assert (array.shape, array.dtype, array.flags.writeable) == ((2, 3), np.float16, True)


@pytest.mark.parametrize(
    ("shape", "dtype"), [(-1, np.int8), (3, object), ("ab", np.int8), (1.5, "f")]
)
def test_a_pinned_array_needs_a_shape_and_numbers(model, shape, dtype):
    with pytest.raises(tiercel.InvalidArgumentError):
        model.pinned_empty(shape, dtype)
