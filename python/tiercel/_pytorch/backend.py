"""`torch.compile(model, backend="tiercel")`. PyTorch finds it among the package's entry points."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np
import sympy
import torch
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

import tiercel
from tiercel._errors import Error, InvalidArgumentError, UnsupportedError
from tiercel._pytorch import export, fused_layers
from tiercel._pytorch.conditions import Conditions
from tiercel._pytorch.direct import DirectRun
from tiercel._pytorch.floats import fix_attributes
from tiercel._pytorch.graph import Frozen, Graph
from tiercel._pytorch.indices import safe_limits
from tiercel._pytorch.weights import Watch

_OPTIONS = ("device_memory_limit", "host_memory_limit", "precision", "threads")
# For so many sets of sizes, which spares a call all symbolic arithmetic.
_MOST_REMEMBERED = 1024
# Sets of values of Python's floats that a module keeps engines for.
_MOST_FLOATS = 4


class _Engine(NamedTuple):
    model: tiercel.Model
    conditions: Conditions
    limits: Mapping[str, int] | None


class _Layout(NamedTuple):
    shape: list[int]
    strides: list[int]
    offset: int


@dataclass
class _Engines:
    all: list[_Engine] = field(default_factory=list)
    by_sizes: dict[tuple[int, ...], _Engine] = field(default_factory=dict)
    direct: dict[tuple[int, ...], DirectRun] = field(default_factory=dict)


@dataclass
class _Instance:
    """What is kept for one module's weights. Modules of a class share their compiled graph."""

    watch: Watch
    finalizers: list[object]  # These drop it when the module goes.
    by_floats: dict[tuple[str, ...], _Engines] = field(default_factory=dict)  # Oldest use first.

    def engines(self, floats: tuple[str, ...]) -> _Engines:
        kept = self.by_floats.pop(floats, None)
        found = self.by_floats[floats] = kept or _Engines()
        if len(self.by_floats) > _MOST_FLOATS:
            self.by_floats.pop(next(iter(self.by_floats)), None)
        return found


class _NoGradient(torch.autograd.Function):
    """Lets inference work outside `torch.no_grad`, and fails only when a gradient is wanted."""

    @staticmethod
    def forward(context: Any, results: list[torch.Tensor], *sources: torch.Tensor) -> Any:
        return tuple(results)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> NoReturn:
        raise UnsupportedError(
            'torch.compile(backend="tiercel") is for inference, and computes no gradients: '
            "train the module that is not compiled, or compile it with another backend"
        )


def _to_tensor(result: np.ndarray | tiercel.DeviceTensor, like: torch.Tensor) -> torch.Tensor:
    if not isinstance(result, np.ndarray):
        tensor = torch.from_dlpack(result)
    elif result.dtype.isbuiltin == 1:
        tensor = torch.from_numpy(result)
    else:  # PyTorch does not know the types of ml_dtypes.
        bits = torch.from_numpy(result.view(f"u{result.itemsize}"))
        tensor = bits.view(getattr(torch, result.dtype.name))
    return tensor.to(like.device, like.dtype)


def _byte_range(tensor: torch.Tensor) -> range:
    last = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    first = tensor.storage_offset()
    return range(first * tensor.itemsize, (first + last + 1) * tensor.itemsize)


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    if not (torch._C._is_alias_of(a, b) and a.numel() and b.numel()):
        return False
    x, y = _byte_range(a), _byte_range(b)
    return x.start < y.stop and y.start < x.stop


class _CompiledGraph:
    def __init__(self, graph: Graph, options: Mapping[str, Any]) -> None:
        self._graph = graph
        self._options = options
        self._instances: dict[tuple[int, ...], _Instance] = {}
        self._layouts = functools.lru_cache(_MOST_REMEMBERED)(self._evaluate_results)
        traced = graph.traced_results
        self._likes = [traced[i] for i in graph.computed]
        self._likes += [graph.traced_arguments[i] for i in graph.changed]
        # Whether the arguments' sizes tell those of the results, which data may decide instead.
        self._has_known_sizes = not free_unbacked_symbols(self._likes)
        self._differentiable = [i for i in graph.computed if traced[i].requires_grad]
        tensors = [v for v in (*graph.traced_arguments, *traced) if isinstance(v, torch.Tensor)]
        self._device = next((str(t.device) for t in tensors if t.device.type != "cpu"), "cpu")
        if any(tensor.is_complex() for tensor in tensors):
            raise UnsupportedError("expected real numbers in a graph's inputs and outputs")

    def __call__(self, *arguments: Any) -> list[Any]:
        graph = self._graph
        sizes = tuple([arguments[i] for i in graph.integers])
        results = list(self._layouts(sizes))
        for i in graph.changed:
            if any(_overlap(arguments[i], arguments[j]) for j in graph.used if j != i):
                raise UnsupportedError("the code changes a tensor that shares memory with another")
        values = self._run(arguments, sizes) if self._likes else []
        for i, value in zip(graph.computed, values, strict=False):
            # The code that follows may count on the strides that PyTorch would have given.
            if (layout := results[i]) is not None:
                value = value.new_empty_strided(layout.shape, layout.strides).copy_(value)
            results[i] = value
        for i, value in zip(graph.changed, values[len(graph.computed) :], strict=True):
            arguments[i].detach().copy_(value)
        if self._differentiable:
            sources = [a for a in arguments if getattr(a, "requires_grad", False)]
            with torch.enable_grad():
                tied = _NoGradient.apply([results[i] for i in self._differentiable], *sources)
            for i, value in zip(self._differentiable, tied, strict=True):
                results[i] = value
        for i, owner in graph.views.items():
            shape, strides, offset = results[i]
            base = [*arguments, *results][owner]
            results[i] = base.as_strided(shape, strides, base.storage_offset() + offset)
        return results[: graph.result_count]

    def _run(self, arguments: Sequence[Any], sizes: tuple[int, ...]) -> list[torch.Tensor]:
        weights = [arguments[i] for i in self._graph.weights]
        floats = tuple([arguments[i].item().hex() for i in self._graph.floats])
        key = tuple(map(id, weights))
        instance = self._instances.get(key)
        if instance is not None:
            watch, direct = instance.watch, instance.engines(floats).direct.get(sizes)
            if direct is not None and direct.is_in_order():
                # Weights seldom change, so a GPU starts before they have been looked at.
                try:
                    results = direct(arguments, lambda: watch.check(weights))
                    if not watch.has_changed:
                        return results
                except Error:
                    watch.check(weights)
                    if not watch.has_changed:
                        raise
            watch.check(weights)
        if instance is None or instance.watch.has_changed:
            instances = self._instances
            finalizers = [weakref.ref(w, lambda _: instances.pop(key, None)) for w in weights]
            instance = instances[key] = _Instance(Watch(weights), [*finalizers])
        return self._run_anew(instance.engines(floats), arguments, sizes)

    def _run_anew(
        self, engines: _Engines, arguments: Sequence[Any], sizes: tuple[int, ...]
    ) -> list[torch.Tensor]:
        inputs = [arguments[i] for i in self._graph.inputs]
        engine = engines.by_sizes.get(sizes)
        if engine is None:
            engine = next((e for e in engines.all if e.conditions.hold_for(inputs)), None)
            if engine is None:
                engine = self._build(arguments, inputs)
                engines.all.append(engine)
            if len(engines.by_sizes) >= _MOST_REMEMBERED:
                engines.by_sizes.clear()
                engines.direct.clear()
            engines.by_sizes[sizes] = engine
        places = dict(zip(engine.conditions.names, self._graph.inputs, strict=True))
        feed = {}
        for info in engine.model.inputs:
            value = arguments[places[info.name]]
            if isinstance(value, int):
                value = np.full([1] * len(info.shape or ()), value, np.int64)
            elif value.requires_grad:
                value = value.detach()
            feed[info.name] = value
        results = list(map(_to_tensor, engine.model.run(feed).values(), self._likes))
        if self._has_known_sizes and DirectRun.can_repeat(engine.model, [*feed.values()], results):
            engines.direct[sizes] = DirectRun(engine.model, places, results, engine.limits)
        return results

    def _build(self, arguments: Sequence[Any], inputs: Sequence[Any]) -> _Engine:
        examples = tuple(v.detach() if isinstance(v, torch.Tensor) else v for v in inputs)
        shapes = self._graph.dynamic_shapes() if examples else None
        program = export.trace(Frozen(self._graph, arguments), (examples, {}), shapes)
        conditions = Conditions.of(program)
        translated = export.translate(program, [f"output.{i}" for i in range(len(self._likes))])
        if translated.exported_program.graph_signature.user_inputs_to_mutate:
            raise UnsupportedError(
                "the module changes one of its inputs or buffers, as in training mode: "
                "call eval(), and make the tensor outside torch.inference_mode"
            )
        options = {"threads": torch.get_num_threads(), **self._options}
        model = tiercel.load(translated, device=self._device, **options)
        return _Engine(model, conditions, safe_limits(translated.model.graph))

    def _evaluate_results(self, sizes: tuple[int, ...]) -> list[Any]:
        """Returns the results that are numbers, and the layouts of those that are not dense."""
        graph = self._graph
        symbols = [graph.traced_arguments[i].node.expr for i in graph.integers]
        known = dict(zip(symbols, map(sympy.Integer, sizes), strict=True))

        def evaluate(value: Any) -> Any:
            kinds = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
            if type(value) not in kinds:
                return value
            result = value.node.expr.xreplace(known)
            return None if result.free_symbols else kinds[type(value)](result)

        results = []
        for i, traced in enumerate(graph.traced_results):
            if not isinstance(traced, torch.Tensor):
                result = evaluate(traced)
            else:
                shape, strides = [*map(evaluate, traced.shape)], [*map(evaluate, traced.stride())]
                if i not in graph.views:
                    results.append(_permuted_layout(shape, strides))
                    continue
                base = [*graph.traced_arguments, *graph.traced_results][graph.views[i]]
                offset = evaluate(traced.storage_offset() - base.storage_offset())
                is_known = None not in (*shape, *strides, offset) and traced.dtype == base.dtype
                result = _Layout(shape, strides, offset) if is_known else None
            if result is None:
                raise UnsupportedError(f"the graph gives {traced}, which only PyTorch can compute")
            results.append(result)
        return results


def _permuted_layout(shape: list[Any], strides: list[Any]) -> _Layout | None:
    """None if a dense tensor will do, or if only the run knows the sizes."""
    if None in shape or None in strides:
        return None
    # This keeps the order of the axes, and closes any gaps and overlaps.
    like = torch.empty_like(torch.empty_strided(shape, strides, device="meta"))
    return None if like.is_contiguous() else _Layout(shape, list(like.stride()), 0)


def compile_graph(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Sequence[Any]]:
    """`options` are some of those of `tiercel.load`. `mode` tunes PyTorch's own backend only."""
    if unknown := [name for name in options or () if name not in _OPTIONS]:
        raise InvalidArgumentError(f"options: expected some of {_OPTIONS}, found {unknown[0]!r}")
    fix_attributes(module)
    fused_layers.write_out(module)
    return _CompiledGraph(Graph(module, example_inputs), dict(options or {}))
