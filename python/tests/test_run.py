import gc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import tiercel


class Foreign:
    """Another library's array, which offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def field_of_packed_records(x):
    records = np.zeros(x.shape, [("value", x.dtype), ("flag", np.uint8)])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    "column_major": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "every_other_row": lambda x: x[::2],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "big_endian": lambda x: x.astype(">f4"),
    "misaligned": misaligned,
    "packed_records": field_of_packed_records,
    "empty": lambda x: x[:0],
    "list": lambda x: x.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_takes_any_layout(model, affine, layout):
    inputs = affine.inputs(6)
    inputs["x"] = layout(inputs["x"])
    affine.check(model.run(inputs), inputs)


def test_takes_and_fills_arrays_through_dlpack(model, affine):
    inputs = affine.inputs(6)
    inputs["x"] = inputs["x"][1::2]
    y = np.zeros((3, 2), np.float32)
    outputs = model.run({name: Foreign(x) for name, x in inputs.items()}, out={"y": Foreign(y)})
    affine.check({**outputs, "y": y}, inputs)


@pytest.mark.parametrize(
    ("onnx_type", "dtype"),
    [
        (name, name)
        for name in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
    ]
    + [("bool", bool), ("float16", "f2"), ("float", "f4"), ("double", "f8")]
    + [("bfloat16", ml_dtypes.bfloat16)],
)
def test_every_element_type_crosses(onnx_bytes, onnx_type, dtype):
    graph = f"g ({onnx_type}[2, 3] x) => ({onnx_type}[3, 2] y) {{ y = Transpose(x) }}"
    x = np.arange(6).reshape(2, 3).astype(dtype)
    y = tiercel.load(onnx_bytes(graph)).run({"x": x})["y"]
    assert (y.dtype, y.tolist()) == (x.dtype, x.T.tolist())


def test_plain_numbers_take_the_models_type_if_they_fit(onnx_bytes):
    model = tiercel.load(onnx_bytes("g (int8 x) => (int8 y) { y = Neg(x) }"))
    np.testing.assert_array_equal(model.run({"x": 5})["y"], np.array(-5, np.int8), strict=True)
    for value in (300, 1.5, np.int64(5)):
        with pytest.raises(tiercel.InvalidArgumentError, match="'x'"):
            model.run({"x": value})


def test_results_belong_to_the_caller(affine):
    model = tiercel.load(affine.source)
    first = model.run(affine.inputs(seed=1))
    model.run(affine.inputs(seed=2))
    del model
    gc.collect()
    affine.check(first, affine.inputs(seed=1))
    assert first["y"].flags.writeable


def test_many_threads_share_a_model_or_a_session(model, affine):
    def work(runner, seed):
        inputs = affine.inputs(batch=1 + seed % 7 * 300, seed=seed)
        affine.check(runner.run(inputs), inputs)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, [model, model.session()] * 100, range(200)))


def test_gives_the_outputs_asked_for(model, affine):
    assert list(model.run(affine.inputs(), ["relu"])) == ["relu"]
    assert list(model.run(affine.inputs(), ["relu", "y"])) == ["relu", "y"]


def test_writes_to_the_callers_arrays(model, affine):
    out = {"y": np.zeros((4, 2), np.float32), "relu": np.zeros((4, 2), np.float32)}
    assert model.run(affine.inputs(), out=out)["y"] is out["y"]
    affine.check(out, affine.inputs())

    session = model.session()
    session.enqueue(affine.inputs(seed=3), out=out)
    session.wait()
    affine.check(out, affine.inputs(seed=3))


def test_reports_steps_and_times(model, affine):
    session = model.session()
    session.run(affine.inputs())
    (matmul,) = [step for step in session.steps if step.op == "MatMul"]
    assert (matmul.device, matmul.shape, matmul.milliseconds) == ("cpu", (4, 2), 0)
    assert sum(step.milliseconds for step in model.profile(affine.inputs())) > 0


X, BIAS = np.zeros((4, 3), np.float32), np.zeros(2, np.float32)
GOOD = {"x": X, "bias": BIAS}
Y = np.zeros((4, 2), np.float32)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"inputs": X}, ["dict", "ndarray"]),
        ({"inputs": {0: X}}, ["names", "0"]),
        ({"inputs": {"x": X}}, ["bias"]),
        ({"inputs": {"z": X, "bias": BIAS}}, ["'z'", "x"]),
        ({"inputs": {**GOOD, "x": X.astype(np.float64)}}, ["'x'", "float32", "float64"]),
        ({"inputs": {**GOOD, "x": X.astype(np.complex64)}}, ["'x'", "float32", "complex64"]),
        ({"inputs": {**GOOD, "x": np.zeros((4, 5), np.float32)}}, ["'x'", "3", "5"]),
        ({"inputs": {**GOOD, "x": None}}, ["'x'", "float32"]),
        ({"inputs": {**GOOD, "x": [[1, 2, 3], [4]]}}, ["'x'"]),
        ({"inputs": GOOD, "outputs": ["w"]}, ["'w'"]),
        ({"inputs": GOOD, "outputs": "y"}, ["list of names"]),
        ({"inputs": GOOD, "out": {"y": Y[:3]}}, ["'y'", "3", "4"]),
        ({"inputs": GOOD, "out": {"y": Y.tolist()}}, ["'y'", "list"]),
        ({"inputs": GOOD, "out": {"y": np.broadcast_to(Y, Y.shape)}}, ["'y'", "writable"]),
        ({"inputs": GOOD, "out": {"y": Y, "relu": Y}}, ["'relu' overlaps"]),
        ({"inputs": {"x": X, "bias": Y[3]}, "out": {"y": Y}}, ["'y' overlaps"]),
    ],
)
def test_a_refused_call_says_why_and_leaves_the_model_usable(model, affine, arguments, words):
    with pytest.raises(tiercel.InvalidArgumentError) as raised:
        model.run(**arguments)
    assert [word for word in words if word not in str(raised.value)] == [], str(raised.value)
    affine.check(model.run(affine.inputs()), affine.inputs())
