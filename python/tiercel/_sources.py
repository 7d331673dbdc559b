"""Models that are objects of other libraries, which reach the converter as ONNX files."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, TypeAlias

from tiercel._errors import Error, FileError, InvalidArgumentError, InvalidModelError

# A ModelProto, an nn.Module, an ExportedProgram or an ONNXProgram. Their libraries are optional.
ModelObject: TypeAlias = Any


def _is_a(value: object, module: str, name: str) -> bool:
    """Imports nothing: whoever has such a value has imported its module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def save_proto(proto: Any, path: str) -> None:
    """Writes the weights to a second file, since Protobuf's messages end at 2 GiB."""
    import onnx
    from google.protobuf.message import EncodeError

    for tensor in proto.graph.initializer:
        if tensor.data_location == tensor.EXTERNAL and not tensor.HasField("raw_data"):
            raise InvalidModelError(
                f"the ModelProto: the data of '{tensor.name}' is in another file; "
                "give the model's path, or load it with its external data"
            )
    copy = onnx.ModelProto()  # Saving takes the weights out of it.
    copy.CopyFrom(proto)
    try:
        onnx.save_model(copy, path, "protobuf", save_as_external_data=True, convert_attribute=True)
    except EncodeError as error:
        raise InvalidModelError(
            f"the ModelProto: expected under 2 GiB outside its tensors' raw_data: {error}"
        ) from error


@contextlib.contextmanager
def as_file(source: Any, example_inputs: Any, dynamic_shapes: Any) -> Iterator[Any]:
    """Gives the path of a temporary file for a model object, and anything else as it is."""
    is_module = _is_a(source, "torch.nn", "Module")
    if not is_module and (example_inputs is not None or dynamic_shapes is not None):
        raise InvalidArgumentError(
            "example_inputs and dynamic_shapes: expected a torch.nn.Module to apply them to, "
            f"found {type(source).__name__}"
        )
    name = f"the {type(source).__name__}"
    if is_module or _is_a(source, "torch.export", "ExportedProgram"):
        exporter = importlib.import_module("tiercel._pytorch.export")
        source = exporter.export(source, example_inputs, dynamic_shapes)
    is_proto = _is_a(source, "onnx", "ModelProto")
    if not is_proto and not _is_a(source, "torch.onnx", "ONNXProgram"):
        yield source
        return
    with contextlib.ExitStack() as stack:
        try:
            path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "model.onnx")
            if is_proto:
                save_proto(source, path)
            else:
                source.save(path, external_data=True)
        except OSError as error:
            raise FileError(f"{name}: cannot write it to a temporary folder: {error}") from error
        try:
            yield path
        except Error as error:
            raise type(error)(str(error).replace(path, name)) from None
