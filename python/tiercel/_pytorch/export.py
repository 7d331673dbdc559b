"""Turns a module or an ExportedProgram into an ONNXProgram."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import torch.fx.experimental._config as tracing_config
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import ConstantArgument
from torch.utils import _pytree as pytree

from tiercel._errors import Error, InvalidArgumentError, UnsupportedError

try:
    from onnx_ir.passes.common import NameFixPass
    from onnxscript import ir

    from tiercel._pytorch.conditions import Conditions, Place
except ModuleNotFoundError as error:
    raise UnsupportedError(
        f"PyTorch's exporter needs {error.name}: pip install 'tiercel[torch]'"
    ) from error

_ASSERTION = torch.ops.aten._assert_scalar.default

# Positional arguments, and keyword arguments.
_Call = tuple[tuple[Any, ...], dict[str, Any]]


@contextlib.contextmanager
def _exporting() -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__ is not None:  # The outer ones only say which step failed.
            cause = cause.__cause__
        reason = f"{type(cause).__name__}: {cause}"
        raise UnsupportedError(f"PyTorch cannot export the module: {reason}") from error


def trace(module: torch.nn.Module, call: _Call, dynamic_shapes: Any) -> ExportedProgram:
    # As in torch.onnx.export, so that operators do not fix a size merely because it could be 1.
    with _exporting(), torch.no_grad(), tracing_config.patch(backed_size_oblivious=True):
        return torch.export.export(module, *call, dynamic_shapes=dynamic_shapes, strict=False)


def _set_names(model: ir.Model, input_names: list[str], output_names: list[str]) -> None:
    """The exporter's own naming would rename an input that the module returns."""
    graph = model.graph
    for value, name in zip(graph.inputs, input_names, strict=True):
        value.name = name
    for number, (value, name) in enumerate(zip(list(graph.outputs), output_names, strict=True)):
        graph.outputs[number] = ir.Value(name=name, type=value.type, shape=value.shape)
        graph.append(ir.node("Identity", [value], outputs=[graph.outputs[number]]))
    NameFixPass()(model)


@contextlib.contextmanager
def _aliased_weights(program: ExportedProgram) -> Iterator[None]:
    """Gives the program other storages over the same memory.

    The exporter shares each storage with NumPy, which marks it for good as one that may change
    unseen. The module would then have all its weights read on each call under torch.compile.
    """
    tables = [program.state_dict, program.constants]
    originals = [dict(table) for table in tables]
    aliases: dict[int, torch.Tensor] = {}  # Tied weights stay one tensor.
    for table in tables:
        for name, weight in table.items():
            if type(weight) not in (torch.Tensor, torch.nn.Parameter) or not weight.is_cpu:
                continue
            with contextlib.suppress(BufferError, RuntimeError):  # DLPack has no sparse tensors.
                alias = torch.from_dlpack(weight.detach())
                if isinstance(weight, torch.nn.Parameter):
                    alias = torch.nn.Parameter(alias, weight.requires_grad)
                table[name] = aliases.setdefault(id(weight), alias)
    try:
        yield
    finally:
        for table, original in zip(tables, originals, strict=True):
            table.update(original)


def translate(program: ExportedProgram, output_names: list[str]) -> torch.onnx.ONNXProgram:
    with _exporting(), _aliased_weights(program), torch.no_grad():
        result = torch.onnx.export(program, dynamo=True, verbose=False)
    signature = result.exported_program.graph_signature
    if changed := [*signature.buffers_to_mutate.values(), *signature.parameters_to_mutate.values()]:
        raise UnsupportedError(
            f"the module changes its own '{changed[0]}' as it runs, as in training mode; "
            "expected one whose state is among its inputs and outputs"
        )
    specs = [spec for spec in signature.input_specs if spec.kind.name == "USER_INPUT"]
    input_names = [spec.arg.name for spec in specs if not isinstance(spec.arg, ConstantArgument)]
    _set_names(result.model, input_names, output_names)
    return result


def _output_names(program: ExportedProgram) -> list[str]:
    """Names each tensor by its keys in what the module returns, as in "hidden_states.0"."""
    specs = [s for s in program.graph_signature.output_specs if s.kind.name == "USER_OUTPUT"]

    def paths(tree: pytree.TreeSpec, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if tree.is_leaf():
            yield path
            return
        keys = getattr(tree.context, "_fields", tree.context)
        if not (isinstance(keys, list | tuple) and len(keys) == tree.num_children):
            keys = ()
        for number, child in enumerate(tree.children()):
            has_key = keys and isinstance(keys[number], str)
            own = (keys[number],) if has_key else (str(number),)
            yield from paths(child, (*(path or (() if has_key else ("output",))), *own))

    taken = set(program.graph_signature.user_inputs)
    names = []
    for spec, path in zip(specs, paths(program.call_spec.out_spec, ()), strict=True):
        if not isinstance(spec.arg, ConstantArgument):
            name = ".".join(path) or "output"
            while name in taken:
                name += "_out"
            taken.add(name)
            names.append(name)
    return names


def _as_call(module: torch.nn.Module, examples: Any) -> _Call:
    if isinstance(examples, Mapping):
        call: _Call = (), dict(examples)
    elif isinstance(examples, tuple | list | torch.Tensor):
        call = (examples,) if isinstance(examples, torch.Tensor) else tuple(examples), {}
    else:
        raise InvalidArgumentError(
            "example_inputs: expected a tensor, a tuple or a dict to call the module with, "
            f"found {type(examples).__name__}"
        )
    try:
        inspect.signature(module.forward).bind(*call[0], **call[1])
    except TypeError as error:
        raise InvalidArgumentError(f"example_inputs: {error}") from error
    # The exporter would take a tensor that is given twice for one input.
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), call)


def _usual_axes(tensor: torch.Tensor) -> range:
    """The batch; and a sequence's length, unless the tensor has the rank of pictures."""
    return range(min(tensor.ndim, 2) if tensor.ndim < 4 else 1)


def _usual_shapes(call: _Call) -> torch.export.ShapesCollection:
    shapes = torch.export.ShapesCollection()
    for value in pytree.tree_leaves(call):
        if isinstance(value, torch.Tensor):
            shapes[value] = dict.fromkeys(_usual_axes(value), Dim.AUTO)
    return shapes


def _is_alike_at_one(
    module: torch.nn.Module, program: ExportedProgram, call: _Call, place: Place
) -> bool:
    """Whether the trace agrees with the module on inputs that are cut to 1 along an axis."""
    axis, size = place.axis, place.size_in(pytree.tree_leaves(call))
    if axis is None:
        return False

    # Examples are often zeros, for which different branches give the same.
    def randomized(tensor: torch.Tensor) -> torch.Tensor:
        draws = torch.rand(tensor.shape, generator=torch.Generator().manual_seed(0))
        return draws.to(tensor) if tensor.is_floating_point() else tensor

    def results(function: torch.nn.Module, call: _Call) -> list[Any]:
        def cut(tensor: torch.Tensor) -> torch.Tensor:
            is_cut = tensor.ndim > axis and tensor.shape[axis] == size
            return (tensor.narrow(axis, 0, 1) if is_cut else tensor).clone()

        args, kwargs = pytree.tree_map_only(torch.Tensor, cut, call)
        with torch.no_grad():
            return pytree.tree_leaves(function(*args, **kwargs))

    try:
        traced = program.module(check_guards=False)
        # These repeat the trace's assumptions, and the ONNX model does not have them.
        for node in traced.graph.find_nodes(op="call_function", target=_ASSERTION):
            traced.graph.erase_node(node)
        traced.recompile()
        for one in (call, pytree.tree_map_only(torch.Tensor, randomized, call)):
            torch.testing.assert_close(results(traced, one), results(module, one), equal_nan=True)
    except Exception:  # The module's own code may raise anything for such sizes.
        return False
    return True


def _trace_with_conditions(
    module: torch.nn.Module, call: _Call, dynamic_shapes: Any
) -> tuple[ExportedProgram, Conditions]:
    program = trace(module, call, _usual_shapes(call) if dynamic_shapes is None else dynamic_shapes)
    is_alike = functools.partial(_is_alike_at_one, module, program, call)
    return program, Conditions.of(program).allowing_one(is_alike)


def _trace_module(
    module: torch.nn.Module, call: _Call, dynamic_shapes: Any
) -> tuple[ExportedProgram, Conditions]:
    leaves = pytree.tree_leaves(call)
    batches = {len(v) for v in leaves if isinstance(v, torch.Tensor) and v.ndim}
    if dynamic_shapes is None and batches == {1}:
        # A trace of one example often holds for no other batch size.
        pair = pytree.tree_map_only(
            torch.Tensor, lambda t: torch.cat([t, t]) if t.ndim else t, call
        )
        with contextlib.suppress(UnsupportedError):
            program, conditions = _trace_with_conditions(module, pair, None)
            if conditions.hold_for(leaves):
                return program, conditions
    return _trace_with_conditions(module, call, dynamic_shapes)


@contextlib.contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, training in modes.items():
            part.training = training


def export(
    source: torch.nn.Module | ExportedProgram, example_inputs: Any, dynamic_shapes: Any
) -> torch.onnx.ONNXProgram:
    if isinstance(source, ExportedProgram):
        # Whoever exported it has accepted PyTorch's rule, that a trace holds for a size of 1.
        program, conditions = source, Conditions.of(source).allowing_one(lambda place: True)
    else:
        call = _as_call(source, example_inputs)
        with _evaluating(source):
            program, conditions = _trace_module(source, call, dynamic_shapes)
    result = translate(program, _output_names(program))
    conditions.enforce(result.model.graph)
    return result
