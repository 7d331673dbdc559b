"""A model's inputs and outputs: tensors, and the sequences, optionals and maps that hold them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercel import _native
from tiercel._dtypes import DTYPES
from tiercel._errors import InvalidArgumentError
from tiercel._tensors import REFUSALS, Borrowed, borrow_tensor, to_result

# By the C API's numbers.
_KINDS = ("tensor", "sequence", "optional", "map")


@dataclass(frozen=True)
class ValueInfo:
    """An input or an output of a model.

    Attributes:
        name: The source model's.
        dtype: Of the innermost tensors, or of a map's values. Strings are `object`.
        shape: A dimension that is not fixed appears as its name, or as None if it has none. None
            if even the rank is not fixed, and for containers.
        containers: "sequence", "optional" or "map" for each level, outermost first.
        key_dtype: Of a map's keys.
        may_be_left_out: An input that has a default or is an optional.
    """

    name: str
    dtype: np.dtype
    shape: tuple[int | str | None, ...] | None
    containers: tuple[str, ...] = ()
    key_dtype: np.dtype | None = None
    may_be_left_out: bool = False


def describe(value: _native.ValueInfo) -> ValueInfo:
    dims = zip(value.shape, value.dim_names, strict=True)
    return ValueInfo(
        name=value.name,
        dtype=DTYPES[value.dtype],
        shape=tuple(n if n >= 0 else text or None for n, text in dims) if value.has_rank else None,
        containers=tuple(_KINDS[kind] for kind in value.containers),
        key_dtype=DTYPES.get(value.key_dtype),
        may_be_left_out=value.may_be_left_out,
    )


def _borrow(value: object, info: ValueInfo, level: int, stream: int) -> Borrowed:
    if level == len(info.containers):
        return borrow_tensor(value, info.dtype, stream)
    kind = info.containers[level]
    if kind == "optional":
        items = [] if value is None else [_borrow(value, info, level + 1, stream)]
    elif kind == "sequence" and isinstance(value, list | tuple):
        items = [_borrow(item, info, level + 1, stream) for item in value]
    elif kind == "map" and isinstance(value, Mapping):
        keys = borrow_tensor(list(value), info.key_dtype, stream)
        items = [keys, borrow_tensor(list(value.values()), info.dtype, stream)]
    else:
        expected = "a list" if kind == "sequence" else "a dict"
        raise TypeError(f"expected {expected}, found {type(value).__name__}")
    return Borrowed(_native.Tensor.container(_KINDS.index(kind), [i.handle for i in items]), items)


def borrow_input(name: str, value: object, info: ValueInfo | None, stream: int) -> Borrowed:
    """`info` is None for a name that the model lacks, which the run will report."""
    try:
        return (
            borrow_tensor(value, None, stream) if info is None else _borrow(value, info, 0, stream)
        )
    except REFUSALS as error:
        raise InvalidArgumentError(f"input '{name}': {error}") from error


def to_value(handle: _native.Tensor, containers: tuple[str, ...]) -> Any:
    if not containers:
        return to_result(handle)
    if containers[0] == "map":
        return handle.as_dicts()[0]
    if containers[1:] == ("map",):
        items = handle.as_dicts()
    else:
        items = [to_value(item, containers[1:]) for item in handle.items()]
    if containers[0] == "optional":
        return items[0] if items else None
    return items
