"""A graph from torch.compile, as a pure function of the inputs that change from call to call.

Such a graph takes everything as an argument: the module's weights, tensors, sizes and numbers.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.export import Dim
from torch.utils import _pytree as pytree

from tiercel._pytorch.conditions import Place, sizes_of


def _storage(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage()._cdata


def _storages(node: torch.fx.Node) -> set[int]:
    values = pytree.tree_leaves(node.meta.get("example_value"))
    return {_storage(value) for value in values if isinstance(value, torch.Tensor)}


def _owner(node: torch.fx.Node) -> torch.fx.Node:
    """The argument or the new tensor that a node is a view of, or else the node itself."""
    storages, owner = _storages(node), node
    while sources := [source for source in node.all_input_nodes if storages & _storages(source)]:
        node = sources[0]
        if isinstance(node.meta["example_value"], torch.Tensor):
            owner = node
    return owner


def _is_weight(node: torch.fx.Node, example: Any) -> bool:
    """Nothing tells when a tensor that was made in inference mode changes, so it is an input."""
    is_state = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    return (is_state or isinstance(example, torch.nn.Parameter)) and not example.is_inference()


class Graph:
    """Sorts the arguments and results of a graph. The lists hold their positions.

    Attributes:
        used: The tensors among the arguments that the graph does more with than pass on.
        weights: Arguments that become constants.
        floats: Python's floats, which come wrapped in tensors and become constants too.
        integers: All the arguments that are integers. They determine every shape.
        inputs: The arguments of a run: tensors, and integers that are no tensor's size.
        changed: The inputs that the graph writes to.
        computed: The results that a run gives, before the new values of `changed`.
        views: For the other tensors among the results, the tensor whose memory each shares, by its
            position among the arguments followed by the results.
        result_count: Of the caller's results. Those after them are only there to be viewed.
        traced_arguments: Fake tensors and symbolic numbers.
        traced_results: Likewise.
    """

    def __init__(self, module: torch.fx.GraphModule, examples: Sequence[Any]) -> None:
        self.module = module
        nodes = module.graph.find_nodes(op="placeholder")
        traced = self.traced_arguments = [node.meta["example_value"] for node in nodes]

        self.floats = [i for i, n in enumerate(nodes) if n.meta["grapharg"].pass_arg_as_tensor]
        tensors = [
            i for i, v in enumerate(traced) if isinstance(v, torch.Tensor) and i not in self.floats
        ]
        self.used = [i for i in tensors if any(user.op != "output" for user in nodes[i].users)]
        # Views of one tensor share their version, so it also rises for one that is only passed on.
        self.changed = [i for i in self.used if not traced[i].is_inference() and traced[i]._version]
        self.weights = [
            i for i in tensors if i not in self.changed and _is_weight(nodes[i], examples[i])
        ]
        self.integers = [i for i, value in enumerate(traced) if isinstance(value, torch.SymInt)]
        self.inputs = [i for i in tensors if i not in self.weights]
        places = {size: place for place, size in sizes_of(traced[i] for i in self.inputs)}
        self.sizes: dict[int, Place] = {}
        for i in self.integers:
            if (size := traced[i].node.expr) in places:
                self.sizes[i] = places[size]
            elif nodes[i].users:
                self.inputs.append(i)

        self._sort_results(nodes)

    def _sort_results(self, arguments: list[torch.fx.Node]) -> None:
        output = self.module.graph.output_node()
        results = list(output.args[0])
        self.result_count = len(results)
        owners = {i: _owner(node) for i, node in enumerate(results) if _storages(node)}
        viewers = collections.Counter(owners.values())
        # A write to one result must show in the others that view the same new tensor.
        results += [n for n, count in viewers.items() if count > 1 and n not in arguments + results]
        output.args = (tuple(results),)
        self.module.recompile()
        self.traced_results = [node.meta["example_value"] for node in results]
        positions = {node: i for i, node in reversed([*enumerate(arguments + results)])}
        self.views = {
            i: positions[owner]
            for i, owner in owners.items()
            if positions.get(owner) not in (None, len(arguments) + i)
        }
        self.computed = [i for i, n in enumerate(results) if _storages(n) and i not in self.views]

    def dynamic_shapes(self) -> tuple[Any]:
        def axes(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return Dim.AUTO
            return {a: Dim.AUTO for a, n in enumerate(value.shape) if isinstance(n, torch.SymInt)}

        return (tuple(axes(self.traced_arguments[i]) for i in self.inputs),)


class Frozen(torch.nn.Module):
    """The graph with the weights and floats of one call."""

    def __init__(self, graph: Graph, arguments: Sequence[Any]) -> None:
        super().__init__()
        self.training = False
        self._graph = graph
        self._floats = {i: np.float64(arguments[i].item()) for i in graph.floats}
        for i in graph.weights:
            # The exporter shares these with NumPy, after which no write to them could be seen.
            self.register_buffer(f"weight_{i}", arguments[i].detach().clone())

    def forward(self, *inputs: Any) -> tuple[torch.Tensor, ...]:
        graph = self._graph
        given = {
            **dict(zip(graph.inputs, inputs, strict=True)),
            **{i: self.get_buffer(f"weight_{i}") for i in graph.weights},
            **{i: place.size_in(inputs) for i, place in graph.sizes.items()},
            **self._floats,
        }
        given.update({i: given[i].clone() for i in graph.changed})
        results = graph.module(*map(given.get, range(len(graph.traced_arguments))))
        return *(results[i] for i in graph.computed), *(given[i] for i in graph.changed)
