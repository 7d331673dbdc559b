"""The messages of the KServe v2 HTTP protocol, with its extension for binary tensors."""

import json
import math
import struct
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

import tiercel

# Gives the size of the JSON at the start of a body that goes on with binary tensors.
JSON_LENGTH = "Inference-Header-Content-Length"
VERSION = "1"

_DTYPES: dict[str, np.dtype] = {
    "BOOL": np.dtype(bool),
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "BYTES": np.dtype(object),
}
_DATATYPES = {dtype: name for name, dtype in _DTYPES.items()}

# The JSON values that each kind of element takes. Floating-point ones take any number.
_JSON_TYPES: dict[str, set[type]] = {"b": {bool}, "i": {int}, "u": {int}, "O": {str}}
_TYPE_NAMES = {bool: "a boolean", dict: "an object", int: "an integer", list: "an array"}
_STRING_LENGTH = struct.Struct("<I")


@dataclass(frozen=True)
class Request:
    id: str | None
    inputs: dict[str, np.ndarray]
    outputs: dict[str, bool]  # Whether each is wanted in binary. Empty means all.
    binary_by_default: bool


def describe(name: str, model: tiercel.Model) -> dict[str, Any]:
    """Returns a model's metadata, or raises if the protocol cannot carry its values."""

    def describe_value(value: tiercel.ValueInfo) -> dict[str, Any]:
        if value.containers or value.dtype not in _DATATYPES:
            kind = value.containers[0] if value.containers else value.dtype
            raise tiercel.UnsupportedError(f"{name}: '{value.name}': the protocol has no {kind}")
        # The protocol cannot say that a rank is unknown.
        shape = [-1] if value.shape is None else value.shape
        sizes = [size if isinstance(size, int) else -1 for size in shape]
        return {"name": value.name, "datatype": _DATATYPES[value.dtype], "shape": sizes}

    return {
        "name": name,
        "versions": [VERSION],
        "platform": "tiercel",
        "inputs": [describe_value(value) for value in model.inputs if not value.may_be_left_out],
        "outputs": [describe_value(value) for value in model.outputs],
    }


def _field(parent: object, key: str, kind: type, default: Any = ...) -> Any:
    if not isinstance(parent, dict):
        raise ValueError(f"expected an object with '{key}', found {parent!r:.40}")
    value = parent.get(key)
    if value is None and default is not ...:
        return default
    if type(value) is not kind:
        found = "none" if value is None else f"{value!r:.40}"
        raise ValueError(f"'{key}': expected {_TYPE_NAMES.get(kind, 'a string')}, found {found}")
    return value


def _parameter(parent: object, key: str, kind: type, default: Any) -> Any:
    parameters = _field(parent, "parameters", dict, {})
    # Ignoring one of these would give an answer that the client misreads.
    for unsupported in ("classification", "sequence_id", "shared_memory_region"):
        if parameters.get(unsupported):
            raise ValueError(f"the parameter '{unsupported}' is not supported")
    return _field(parameters, key, kind, default)


def _from_json(data: list[Any], dtype: np.dtype) -> np.ndarray:
    values = np.array(data, object).ravel().tolist()
    allowed = _JSON_TYPES.get(dtype.kind, {int, float})
    if not set(map(type, values)) <= allowed:
        stray = next(value for value in values if type(value) not in allowed)
        raise ValueError(f"expected {_DATATYPES[dtype]} elements, found {stray!r:.40}")
    with np.errstate(over="raise"):
        return np.array(values, dtype)


def _split_strings(data: memoryview) -> np.ndarray:
    strings: list[str] = []
    while data:
        end = _STRING_LENGTH.size
        if len(data) < end or len(data) < (end := end + _STRING_LENGTH.unpack_from(data)[0]):
            raise ValueError(f"string {len(strings)} runs past the end of the data")
        strings.append(str(data[_STRING_LENGTH.size : end], "utf-8"))
        data = data[end:]
    return np.array(strings, object)


def _from_binary(data: memoryview, dtype: np.dtype, count: int) -> np.ndarray:
    if dtype.kind == "O":
        return _split_strings(data)
    if len(data) != count * dtype.itemsize:
        raise ValueError(f"expected {count * dtype.itemsize} bytes, found {len(data)}")
    return np.frombuffer(data, np.uint8) != 0 if dtype.kind == "b" else np.frombuffer(data, dtype)


def _decode_tensor(tensor: object, binary: memoryview) -> tuple[np.ndarray, memoryview]:
    """Returns the tensor, and the binary data that it leaves."""
    datatype, shape = _field(tensor, "datatype", str), _field(tensor, "shape", list)
    if datatype not in _DTYPES:
        raise ValueError(f"expected one of {', '.join(_DTYPES)}, found {datatype!r:.40}")
    if len(shape) > 32 or not all(type(size) is int and 0 <= size < 2**63 for size in shape):
        raise ValueError(f"expected a shape of whole numbers, found {shape!r:.40}")
    count = math.prod(shape)
    size = _parameter(tensor, "binary_data_size", int, None)
    if size is None:
        array = _from_json(_field(tensor, "data", list), _DTYPES[datatype])
    elif 0 <= size <= len(binary):
        array, binary = _from_binary(binary[:size], _DTYPES[datatype], count), binary[size:]
    else:
        raise ValueError(f"expected {size} bytes of binary data, found {len(binary)}")
    if array.size != count:
        raise ValueError(f"expected {count} elements for the shape {shape}, found {array.size}")
    return array.reshape(shape), binary


def _decode(body: bytes | bytearray, json_length: str | None) -> Request:
    if json_length is not None and not (json_length.isdecimal() and int(json_length) <= len(body)):
        raise ValueError(f"{JSON_LENGTH}: expected 0 to {len(body)}, found {json_length:.40}")
    split = len(body) if json_length is None else int(json_length)
    try:
        message = json.loads(body[:split])
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the body is not JSON: {error}") from error

    inputs = {}
    binary = memoryview(body)[split:]
    for tensor in _field(message, "inputs", list):
        name = _field(tensor, "name", str)
        if name in inputs:
            raise ValueError(f"input '{name}' is given twice")
        try:
            inputs[name], binary = _decode_tensor(tensor, binary)
        except (ValueError, ArithmeticError) as error:
            raise ValueError(f"input '{name}': {error}") from error
    if binary:
        raise ValueError(f"{len(binary)} bytes of binary data belong to no input")

    default = _parameter(message, "binary_data_output", bool, False)
    outputs = {
        _field(output, "name", str): _parameter(output, "binary_data", bool, default)
        for output in _field(message, "outputs", list, [])
    }
    return Request(_field(message, "id", str, None), inputs, outputs, default)


def decode_request(body: bytes | bytearray, json_length: str | None) -> Request:
    try:
        return _decode(body, json_length)
    except ValueError as error:
        raise tiercel.InvalidArgumentError(str(error)) from error


def _to_binary(array: np.ndarray) -> bytes:
    if array.dtype.kind != "O":
        return array.tobytes()
    return b"".join(_STRING_LENGTH.pack(len(text)) + text for text in map(str.encode, array.flat))


def encode_response(
    model: str, request: Request, results: dict[str, np.ndarray]
) -> tuple[bytes, list[bytes]]:
    """Returns the JSON, and the binary tensors that follow it."""
    outputs: list[dict[str, Any]] = []
    binary = []
    for name, array in results.items():
        output = {"name": name, "datatype": _DATATYPES[array.dtype], "shape": array.shape}
        if request.outputs.get(name, request.binary_by_default):
            binary.append(_to_binary(array))
            outputs.append(output | {"parameters": {"binary_data_size": len(binary[-1])}})
        else:
            outputs.append(output | {"data": array.ravel().tolist()})
    message = {"model_name": model, "model_version": VERSION, "outputs": outputs}
    return json.dumps(message | ({} if request.id is None else {"id": request.id})).encode(), binary
