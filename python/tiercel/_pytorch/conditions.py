"""What a trace assumed of its inputs' sizes, such as `x.shape[1] > 4` where the module branched.

PyTorch's ONNX exporter drops these, and its graph would then give wrong answers for other sizes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import sympy
import torch
from onnxscript import ir
from torch.utils._sympy.functions import FloorDiv

from tiercel._errors import UnsupportedError

# By the names of SymPy's and PyTorch's classes. Each takes two or more operands.
_OPERATORS = {
    "Add": "Add",
    "And": "And",
    "Equality": "Equal",
    "GreaterThan": "GreaterOrEqual",
    "LessThan": "LessOrEqual",
    "Max": "Max",
    "Min": "Min",
    "Mod": "Mod",
    "Mul": "Mul",
    "Or": "Or",
    "PythonMod": "Mod",
    "StrictGreaterThan": "Greater",
    "StrictLessThan": "Less",
}


class Place(NamedTuple):
    """Of a size: the number of an input, and its axis unless that input is an integer."""

    input: int
    axis: int | None

    def size_in(self, inputs: Sequence[Any]) -> int:
        value = inputs[self.input]
        return value if self.axis is None else value.shape[self.axis]


def sizes_of(values: Iterable[Any]) -> list[tuple[Place, Any]]:
    """Returns each size among traced values, as an integer or an expression of SymPy."""
    sizes: list[tuple[Place, Any]] = []
    for number, value in enumerate(values):
        if isinstance(value, torch.Tensor):
            sizes += [(Place(number, axis), size) for axis, size in enumerate(value.shape)]
        elif isinstance(value, int | torch.SymInt):
            sizes.append((Place(number, None), value))
    return [(place, s.node.expr if isinstance(s, torch.SymInt) else s) for place, s in sizes]


def _solve(sizes: dict[sympy.Symbol, sympy.Expr]) -> dict[sympy.Symbol, sympy.Expr]:
    """Given each size as the trace wrote it, such as `2 * s + 1`, returns the value of each `s`."""
    values: dict[sympy.Symbol, sympy.Expr] = {}
    for symbol, size in sorted(sizes.items(), key=lambda item: not item[1].is_Symbol):
        offset, product = size.as_coeff_Add()
        factor, unknown = product.as_coeff_Mul()
        if unknown.is_Symbol:
            values.setdefault(unknown, FloorDiv(symbol - offset, factor))
    return values


def _excludes_one(claim: sympy.Basic) -> bool:
    """Whether it says only that some sizes are not all 1, as `8 * a * b != 8` does."""
    return isinstance(claim, sympy.Ne | sympy.Gt) and (
        claim.lhs == claim.rhs * sympy.Mul(*claim.free_symbols) and claim.rhs.is_Integer
    )


@dataclass(frozen=True)
class Conditions:
    """Inputs are numbered as the program's, once flattened, with its constants among them.

    Attributes:
        names: Of the inputs.
        fixed: The sizes that the graph's inputs declare.
        places: Where each symbol of `claims` takes its value from.
        claims: What must hold of the other sizes.
    """

    names: list[str]
    fixed: dict[Place, int]
    places: dict[sympy.Symbol, Place]
    claims: list[sympy.Basic]

    @classmethod
    def of(cls, program: torch.export.ExportedProgram) -> Conditions:
        specs = program.graph_signature.input_specs
        names = [spec.arg.name for spec in specs if spec.kind.name == "USER_INPUT"]
        nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
        values = [nodes[name].meta.get("val") for name in names]
        fixed, places, traced = {}, {}, {}
        for place, size in sizes_of(values):
            if isinstance(size, int | sympy.Integer):
                fixed[place] = int(size)
            else:
                suffix = "" if place.axis is None else f".shape[{place.axis}]"
                symbol = sympy.Symbol(names[place.input] + suffix, integer=True)
                places[symbol], traced[symbol] = place, size
        claims = [sympy.Eq(symbol, size) for symbol, size in traced.items()]
        for size, bounds in program.range_constraints.items():
            if bounds.lower.is_Integer and bounds.lower > 1:
                claims.append(sympy.Gt(size, bounds.lower - 1, evaluate=False))
            if bounds.upper.is_Integer:
                claims.append(sympy.Le(size, bounds.upper, evaluate=False))
        if (mode := torch._guards.detect_fake_mode(values)) and (trace := mode.shape_env):
            claims += [trace.replace(guard.expr) for guard in trace.guards]
        meanings = _solve(traced)
        claims = [claim.xreplace(meanings) for claim in claims]
        # The rest concern strides, or sizes that only the run knows.
        claims = [c for c in claims if c is not sympy.true and c.free_symbols <= places.keys()]
        return cls(names, fixed, places, list(dict.fromkeys(claims)))

    def hold_for(self, inputs: Sequence[Any]) -> bool:
        sizes = {s: sympy.Integer(place.size_in(inputs)) for s, place in self.places.items()}
        return all(place.size_in(inputs) == size for place, size in self.fixed.items()) and all(
            claim.xreplace(sizes) for claim in self.claims
        )

    def allowing_one(self, is_alike_at_one: Callable[[Place], bool]) -> Conditions:
        """Most traces exclude a size of 1 only because some operator takes a short cut for it."""
        is_alike = functools.cache(is_alike_at_one)
        claims = [
            claim
            for claim in self.claims
            if not (
                _excludes_one(claim) and all(is_alike(self.places[s]) for s in claim.free_symbols)
            )
        ]
        return replace(self, claims=claims)

    def enforce(self, graph: ir.Graph) -> None:
        """Makes each output depend on nodes that fail unless the claims hold."""
        inputs = {value.name: value for value in graph.inputs}
        for (number, axis), size in self.fixed.items():
            if axis is not None:  # The exporter leaves a size free if it was meant to be.
                value = inputs[self.names[number]]
                value.shape = ir.Shape([*value.shape[:axis], size, *value.shape[axis + 1 :]])
        if not self.claims:
            return
        writer = _Writer(graph, self)
        ones = []
        for claim in self.claims:
            index = writer.add(
                "Cast", writer.add("Not", writer.evaluate(claim)), to=ir.DataType.INT64
            )
            ones.append(writer.add("Gather", writer.constant([1]), index))
            graph[-1].name = f"the module was exported for {claim}"
        one = writer.fold("Mul", ones)
        for number, output in enumerate(list(graph.outputs)):
            checked = writer.after(one, output)
            checked.type, checked.shape = output.type, output.shape
            graph.outputs[number] = checked
            checked.name, output.name = output.name, checked.name


class _Writer:
    """Appends nodes that compute with sizes."""

    def __init__(self, graph: ir.Graph, conditions: Conditions) -> None:
        self._graph = graph
        self._conditions = conditions

    def add(self, operator: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
        result = ir.Value(name=f"tiercel.condition.{len(self._graph)}")
        self._graph.append(ir.node(operator, inputs, attributes, outputs=[result]))
        return result

    def constant(self, value: int | list[int]) -> ir.Value:
        return self.add("Constant", value=ir.tensor(np.array(value, np.int64)))

    def fold(self, operator: str, operands: Iterable[ir.Value]) -> ir.Value:
        return functools.reduce(functools.partial(self.add, operator), operands)

    def after(self, one: ir.Value, value: ir.Value) -> ir.Value:
        """Returns `value` again, computed from a scalar that is 1 whenever it can be computed.

        A 0 would be valid here too, and give another result, so no optimizer may drop the scalar.
        """
        axes = [axis for axis, size in enumerate(value.shape or ()) if not isinstance(size, int)]
        if not axes:
            zero = self.add("CastLike", self.constant(0), value)
            return self.add("Where", self.add("Cast", one, to=ir.DataType.BOOL), value, zero)
        axis = self.constant(axes[:1])
        end = self.add("Mul", self.add("Gather", self.add("Shape", value), axis), one)
        return self.add("Slice", value, self.constant([0]), end, axis)

    def evaluate(self, term: sympy.Basic) -> ir.Value:
        if isinstance(term, sympy.Integer):
            return self.constant(int(term))
        if isinstance(term, sympy.Symbol):
            number, axis = self._conditions.places[term]
            value = next(v for v in self._graph.inputs if v.name == self._conditions.names[number])
            if axis is None:
                return self.add("Squeeze", value)
            return self.add("Gather", self.add("Shape", value), self.constant(axis))
        kind, operands = type(term).__name__, [self.evaluate(part) for part in term.args]
        if kind in _OPERATORS:
            return self.fold(_OPERATORS[kind], operands)
        if kind == "Not":
            return self.add("Not", *operands)
        if kind == "Unequality":
            return self.add("Not", self.add("Equal", *operands))
        if kind in ("FloorDiv", "CleanDiv"):  # ONNX's Div rounds toward zero.
            multiple = self.add("Sub", operands[0], self.add("Mod", *operands))
            return self.add("Div", multiple, operands[1])
        if kind in ("Pow", "PowByNatural") and term.args[1].is_Integer and term.args[1] > 0:
            return self.fold("Mul", [operands[0]] * int(term.args[1]))
        raise UnsupportedError(
            f"the module's code depends on {term}; fix those sizes with dynamic_shapes"
        )
