"""ONNX's backend interface: `onnx.backend.test.BackendTest(tiercel.backend)` runs its suite."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import tiercel

_LOAD_OPTIONS = ("threads", "precision", "optimize", "allow_newer_opsets")


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, model: tiercel.Model) -> None:
        self.model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the model's order or one array. Results index by name too."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [value.name for value in self.model.inputs]
            if len(values) < len(names):
                names = [value.name for value in self.model.inputs if not value.may_be_left_out]
            if len(values) != len(names):
                message = f"expected {len(names)} inputs {names}, found {len(values)}"
                raise tiercel.InvalidArgumentError(message)
            inputs = dict(zip(names, values, strict=True))
        results = self.model.run(inputs)
        names = [value.name for value in self.model.outputs]
        return base.namedtupledict("Outputs", names)(*(results[name] for name in names))


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
    """Of `kwargs` it uses `threads`, `precision`, `optimize` and `allow_newer_opsets`."""
    options = {key: kwargs[key] for key in _LOAD_OPTIONS if key in kwargs}
    return BackendRep(tiercel.load(model.SerializeToString(), device=device.lower(), **options))


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
) -> tuple[Any, ...]:
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: object = None,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Runs one node, under `opset_version` or else the newest opset."""
    names = [name for name in node.input if name]
    if len(inputs) != len(names):
        raise tiercel.InvalidArgumentError(f"expected {len(names)} inputs, found {len(inputs)}")
    arrays = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True)}
    graph = helper.make_graph(
        [node],
        node.op_type,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
    return run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device, **kwargs)


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
    """Always true, so that ONNX's suite counts an unsupported model as failed and not skipped."""
    return True


@functools.cache
def supports_device(device: str) -> bool:
    """Whether a model loads on "CPU", "CUDA", "VULKAN" or one with ":N" on this machine."""
    try:
        run_node(helper.make_node("Relu", ["x"], ["y"]), [np.zeros(1, np.float32)], device)
    except tiercel.Error:
        return False
    return True
