"""Tells which values of a model's inputs can put an index out of range.

A GPU reports that error only to a caller who waits. A run that cannot meet it needs no waiting.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_VIEWS = {"Identity", "Reshape", "Squeeze", "Unsqueeze"}
# These take any integers as their first operand.
_MOVES = _VIEWS | {"Cast", "Expand", "Gather", "GatherND", "ReduceSum", "Slice", "Transpose"}
# And these as any operand.
_ARITHMETIC = {"Add", "Concat", "Equal", "Greater", "Less", "Max", "Min", "Mul", "Sub", "Where"}
_DRAWS = ("Bernoulli", "Dropout", "Multinomial", "Random")
_SIZED_BY_VALUES = {"Compress", "NonMaxSuppression", "NonZero", "Unique"}


def _may_be_index(value: Any) -> bool:
    return value.dtype is None or "INT" in value.dtype.name


def safe_limits(graph: Any) -> Mapping[str, int] | None:
    """For a graph of `onnx_ir`, gives limits for some inputs, or None if none would be enough.

    Once a run has succeeded, so will one of the same shapes in which the elements of those inputs
    are at least 0 and less than their limits.
    """
    limits: dict[str, int] = {}
    viewed = {value: value.name for value in graph.inputs}
    varying = set(graph.inputs)
    for node in graph:
        op = node.op_type
        has_body = any("GRAPH" in attribute.type.name for attribute in node.attributes.values())
        if node.domain or has_body or op in _SIZED_BY_VALUES:
            return None
        operands = {i: x for i, x in enumerate(node.inputs) if x in varying}
        if op in ("Shape", "Size") or not (operands or op.startswith(_DRAWS)):
            continue
        varying.update(node.outputs)
        if op in _VIEWS and node.inputs[0] in viewed:
            viewed[node.outputs[0]] = viewed[node.inputs[0]]
        for i, x in operands.items():
            if not _may_be_index(x) or op in _ARITHMETIC or (op in _MOVES and i == 0):
                continue
            table = node.inputs[0].shape
            if op != "Gather" or x not in viewed or table is None:
                return None
            rows = table[node.attributes.get_int("axis", 0)]
            if not isinstance(rows, int):
                return None
            limits[viewed[x]] = min(rows, limits.get(viewed[x], rows))
    return limits
