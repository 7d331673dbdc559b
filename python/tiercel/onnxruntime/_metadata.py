"""What a session tells of its model."""

from __future__ import annotations

import contextlib
import mmap
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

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


def _fields(data: bytes | mmap.mmap, span: slice) -> Iterator[tuple[int, int | slice]]:
    """Gives each field's number, and its integer or its place. Protobuf would copy the weights."""
    at = span.start

    def varint() -> int:
        nonlocal at
        value = 0
        for shift in range(0, 70, 7):
            if at >= span.stop:
                break
            value |= (data[at] & 0x7F) << shift
            at += 1
            if data[at - 1] < 0x80:
                return value % 2**64
        raise ValueError("an integer has no end")

    while at < span.stop:
        number, kind = divmod(varint(), 8)
        if kind == 0:
            yield number, varint()
        elif kind in (1, 2, 5):
            size = varint() if kind == 2 else {1: 8, 5: 4}[kind]
            at += size
            if at > span.stop:
                raise ValueError("a field is cut short")
            if kind == 2:
                yield number, slice(at - size, at)
        else:
            raise ValueError("a field is of no kind that ONNX uses")


def _header(data: bytes | mmap.mmap) -> dict[str, Any]:
    texts: dict[str, slice] = {}
    numbers: dict[str, int] = {}
    for number, value in _fields(data, slice(0, len(data))):
        if isinstance(value, int):
            if number == _VERSION:
                numbers["version"] = value - 2**64 * (value >= 2**63)
        elif number in _MODEL_TEXTS:
            texts[_MODEL_TEXTS[number]] = value
        elif number == _GRAPH:
            for inner, place in _fields(data, value):
                if inner in _GRAPH_TEXTS and isinstance(place, slice):
                    texts[_GRAPH_TEXTS[inner]] = place
    return numbers | {name: data[s].decode(errors="surrogateescape") for name, s in texts.items()}


def read_header(source: str | bytes) -> dict[str, Any]:
    """Returns the fields of `ModelMetadata` that converting drops; none unless `source` is ONNX."""
    with contextlib.suppress(OSError, ValueError):
        if isinstance(source, bytes):
            return _header(source)
        if os.path.isfile(source):
            with (
                open(source, "rb") as file,
                mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
            ):
                return _header(data)
    return {}
