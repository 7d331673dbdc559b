"""Custom operators written in Python."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tiercel import _native
from tiercel._errors import InvalidArgumentError, checked_text
from tiercel._tensors import to_result

Operators = Mapping[str, Callable[..., Any]]


def _copy(handle: _native.Tensor) -> np.ndarray:
    # The function may keep its arguments, and the call's memory ends with the call.
    return np.array(to_result(handle))


def _call(function: Callable[..., Any], call: _native.OperatorCall) -> str | None:
    try:
        returned = function(
            *(_copy(call.input(index)) for index in range(call.input_count)),
            **{name: _copy(call.attribute(name))[()] for name in call.attribute_names},
        )
        results = returned if isinstance(returned, tuple) else (returned,)
        if len(results) != call.output_count:
            return f"expected {call.output_count} results, found {len(results)}"
        for index, result in enumerate(results):
            target = call.make_output(index, np.shape(result)).as_array()
            np.copyto(target, result, casting="same_kind")
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def to_native(
    operators: Operators | None,
) -> dict[str, Callable[[_native.OperatorCall], str | None]]:
    if operators is None:
        return {}
    if not isinstance(operators, Mapping) or not all(map(callable, operators.values())):
        raise InvalidArgumentError(
            f"operators: expected a dict from names to functions, found {operators!r}"
        )
    return {
        checked_text("operators", name): functools.partial(_call, function)
        for name, function in operators.items()
    }
