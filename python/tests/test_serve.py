"""The parts of tiercel.serve that need no Ray. test/serving has the rest."""

import json

import ml_dtypes
import numpy as np
import pytest

import tiercel
from tiercel.serve import Predictor, _batching, _protocol, _settings


def decode(binary=b"", **changes):
    tensor = {"name": "x", "datatype": "INT8", "shape": [2], "data": [1, 2]} | changes
    text = json.dumps({"inputs": [tensor]}).encode()
    return _protocol.decode_request(text + binary, str(len(text)))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    "array",
    [
        np.array([[True], [False]]),
        np.array([2**64 - 1, 1], np.uint64),
        np.array([0.1, np.inf, np.nan], np.float32),
        np.array(0.1, np.float16),
        np.array([1.5, -3], ml_dtypes.bfloat16),
        np.zeros((0, 3), np.int32),
        np.array([["", "faucon émerillon"]], object),
    ],
    ids=lambda array: str(array.dtype),
)
def test_each_type_survives_encoding_and_decoding(array, binary):
    text, data = _protocol.encode_response(
        "m", _protocol.Request(None, {}, {}, binary), {"x": array}
    )
    (output,) = json.loads(text)["outputs"]
    assert ("data" not in output) == binary
    np.testing.assert_array_equal(decode(b"".join(data), **output).inputs["x"], array, strict=True)


def test_binary_strings_are_counted_little_endian():
    request = decode(b"\2\0\0\0hi\0\0\0\0", datatype="BYTES", parameters={"binary_data_size": 10})
    assert request.inputs["x"].tolist() == ["hi", ""]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": 1}, "'name': expected a string"),
        ({"datatype": "FP8"}, "'FP8'"),
        ({"shape": [-1]}, "whole numbers"),
        ({"shape": [2**62, 2**62]}, "found 2"),
        ({"data": None}, "'data': expected an array, found none"),
        ({"data": [1, 1.5]}, "INT8 elements, found 1.5"),
        ({"data": [1, [2]]}, r"found \[2\]"),
        ({"data": [1, 300]}, "300"),
        ({"data": [1, "2"], "datatype": "FP32"}, "found '2'"),
        ({"data": [1, 1e300], "datatype": "FP32"}, "overflow"),
        ({"binary": b"abc"}, "3 bytes of binary data belong to no input"),
        ({"binary": b"a", "parameters": {"binary_data_size": 2}}, "found 1"),
        ({"binary": b"abc", "parameters": {"binary_data_size": 3}}, "expected 2 bytes"),
        (
            {"binary": b"\7\0\0\0a", "datatype": "BYTES", "parameters": {"binary_data_size": 5}},
            "past",
        ),
        ({"parameters": {"shared_memory_region": "a"}}, "not supported"),
    ],
)
def test_a_malformed_tensor_is_refused(changes, cause):
    with pytest.raises(tiercel.InvalidArgumentError, match=cause):
        decode(**changes)


@pytest.mark.parametrize(
    ("body", "length", "cause"),
    [
        (b"", None, "not JSON"),
        (b"[" * 100_000, None, "not JSON"),
        (b"[]", None, "expected an object"),
        (b"{}", "3", "expected 0 to 2"),
        (b"{}", "-1", "expected 0 to 2"),
    ],
    ids=range(5),
)
def test_a_malformed_body_is_refused(body, length, cause):
    with pytest.raises(tiercel.InvalidArgumentError, match=cause):
        _protocol.decode_request(body, length)


@pytest.fixture
def lookup(onnx_bytes):
    graph = """g (int64[n, k] i) => (float[n, k] y, int64[n, k] rows)
        <float[3] table = {10, 11, 12}, int64 zero = {0}> {
            y = Gather(table, i)
            size = Shape<end = 1>(i)
            zeros = Mul(i, zero)
            rows = Add(zeros, size)
        }"""
    return tiercel.load(onnx_bytes(graph))


def run_all(model, *indices):
    return _batching.run_all(
        model.session(), [_batching.Job({"i": np.array(i)}, ()) for i in indices]
    )


def test_only_requests_of_one_shape_are_joined(lookup, model):
    outcomes = run_all(lookup, [[0], [1]], [[1, 2]], [[2]])
    assert [outcome["y"].tolist() for outcome in outcomes] == [[[10], [11]], [[11, 12]], [[12]]]
    assert [outcome["rows"][0, 0] for outcome in outcomes] == [3, 1, 3]
    assert _batching.has_rows(lookup) and not _batching.has_rows(model)


def test_a_bad_request_does_not_fail_its_batch(lookup):
    good, bad, scalar = run_all(lookup, [[2]], [[7]], 1)
    assert good["y"].tolist() == [[12]]
    assert isinstance(bad, tiercel.InvalidArgumentError)
    assert isinstance(scalar, tiercel.InvalidArgumentError)


def test_the_predictor_adds_columns(onnx_bytes):
    source = onnx_bytes(
        "g (float[n] x) => (float[n] y, float top) { y = Neg(x) top = ReduceMax<keepdims = 0>(x) }"
    )
    batch = {"id": np.arange(2), "a": np.array([1, 2], np.float32)}
    results = Predictor(source, columns={"x": "a"}, outputs=["y"])(batch)
    assert {name: column.tolist() for name, column in results.items()} == {
        "id": [0, 1],
        "y": [-1, -2],
    }
    with pytest.raises(tiercel.InvalidArgumentError, match="a column 'x'"):
        Predictor(source)(batch)
    with pytest.raises(tiercel.InvalidArgumentError, match="'top': expected 2 rows"):
        Predictor(source, columns={"x": "a"})(batch)
    with pytest.raises(tiercel.InvalidArgumentError, match="would replace"):
        Predictor(source, columns={"x": "a"})(batch | {"y": batch["id"]})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a/m.tier", "b/m.onnx"], "two models are named 'm'"),
        (["my model.onnx"], "write NAME=my model.onnx"),
        (["m.tier", "--replicas", "0"], "positive"),
        (["m.tier", "--port", "70000"], "65535"),
    ],
)
def test_wrong_arguments_are_refused(capsys, arguments, cause):
    with pytest.raises(SystemExit):
        _settings.parse(arguments)
    assert cause in capsys.readouterr().err
