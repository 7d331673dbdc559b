"""What a session tells of its model."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import tiercel

_ELEMENT_NAMES = {"float32": "float", "float64": "double", "object": "string"}

# The numbers of the fields in onnx.proto.
_MODEL_TEXTS = {2: "producer_name", 4: "domain", 6: "description"}
_GRAPH_TEXTS = {2: "graph_name", 10: "graph_description"}
_VERSION, _GRAPH = 5, 7


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 2**63 - 1  # ONNX Runtime's value for a model that has none.


def element_name(dtype: object) -> str:
    return _ELEMENT_NAMES.get(str(dtype), str(dtype).replace("_", ""))


def type_name(value: tiercel.ValueInfo) -> str:
    text = f"tensor({element_name(value.dtype)})"
    for container in reversed(value.containers):
        if container == "map":
            text = f"map({element_name(value.key_dtype)},{text})"
        else:
            text = f"seq({text})" if container == "sequence" else f"optional({text})"
    return text


def node_arg(value: tiercel.ValueInfo, sizes: Mapping[Any, int]) -> NodeArg:
    return NodeArg(value.name, type_name(value), [sizes.get(n, n) for n in value.shape or ()])


def has_default(value: tiercel.ValueInfo) -> bool:
    return value.may_be_left_out and value.containers[:1] != ("optional",)


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value % 2**64
    raise ValueError("an integer has no end")


def _fields(file: BinaryIO, span: range) -> Iterator[tuple[int, int | range]]:
    """Gives each field's number, and its integer or its place. Protobuf would read the weights."""
    at = span.start
    while at < span.stop:
        file.seek(at)
        number, kind = divmod(_varint(file), 8)
        if number == 0 or kind not in (0, 1, 2, 5):
            raise ValueError("a field is of no kind that ONNX uses")
        value = _varint(file) if kind in (0, 2) else {1: 8, 5: 4}[kind]
        start = file.tell()
        at = start if kind == 0 else start + value
        if at > span.stop:
            raise ValueError("a field is cut short")
        if kind in (0, 2):
            yield number, value if kind == 0 else range(start, at)


def _header(file: BinaryIO) -> dict[str, Any]:
    places: dict[str, range] = {}
    header: dict[str, Any] = {}
    for number, value in _fields(file, range(file.seek(0, os.SEEK_END))):
        if isinstance(value, int):
            if number == _VERSION:
                header["version"] = value - 2**64 * (value >= 2**63)
        elif number in _MODEL_TEXTS:
            places[_MODEL_TEXTS[number]] = value
        elif number == _GRAPH:
            places.setdefault("graph_name", range(0))
            for inner, place in _fields(file, value):
                if inner in _GRAPH_TEXTS and isinstance(place, range):
                    places[_GRAPH_TEXTS[inner]] = place
    for name, place in places.items():
        file.seek(place.start)
        header[name] = file.read(len(place)).decode(errors="surrogateescape")
    return header if "graph_name" in header else {}


def read_header(source: str | bytes) -> dict[str, Any]:
    """Returns the fields of `ModelMetadata` that converting drops; none unless `source` is ONNX."""
    with contextlib.suppress(OSError, ValueError):
        if isinstance(source, bytes):
            return _header(io.BytesIO(source))
        if os.path.isfile(source):
            with open(source, "rb") as file:
                return _header(file)
    return {}
