"""Converting and loading."""

import os
from collections.abc import Iterable
from typing import Any

from tiercel import _hub, _native, _operators, _sources
from tiercel._errors import InvalidArgumentError, checked_count, checked_text
from tiercel._model import Model, open_model
from tiercel._origin import File, Origin

Path = str | os.PathLike[str]


def _encode_path(what: str, path: object, expected: str = "a path") -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise InvalidArgumentError(f"{what}: expected {expected}, found {type(path).__name__}")
    try:
        encoded = os.fsencode(path)
    except UnicodeError as error:
        raise InvalidArgumentError(f"{what}: {error}") from error
    if b"\0" in encoded:
        raise InvalidArgumentError(f"{what}: expected a path, found a null character in {path!r}")
    return encoded


def _precision(precision: str | None) -> str:
    return "" if precision is None else checked_text("precision", precision)


def convert(
    source: Path | _sources.ModelObject,
    target: Path,
    *,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    precision: str | None = None,
    optimize: bool = True,
    freeze_defaults: bool = False,
    custom_operators: Iterable[str] = (),
    allow_newer_opsets: bool = False,
    skip_padding: bool = False,
) -> None:
    """Converts a model to a `.tier` file. After a failure `target` is as it was.

    Args:
        source: An ONNX or MegEngine file, an `onnx.ModelProto`, or PyTorch's `nn.Module`,
            `ExportedProgram` or `ONNXProgram`.
        target: The file to write.
        example_inputs: For a module: a tensor, a tuple of arguments or a dict of keyword arguments.
        dynamic_shapes: For a module, as `torch.export.export` takes them. By default the batch size
            and a sequence's length may vary, where the module allows it.
        precision: "tf32", "fp16" or "bf16" becomes the file's default and its weights' type.
        optimize: False keeps the imported graph, with no rewrite beyond what running it needs.
        freeze_defaults: Turns each input that has a default into that constant.
        custom_operators: The node types, such as "com.example.Warp", that `load` will be given.
        allow_newer_opsets: Reads an ONNX opset that is newer than the newest known as that one,
            though what its operators compute may have changed.
        skip_padding: Makes an encoder compute only the tokens that its attention mask keeps. Its
            outputs at padded positions are then zero.
    """
    if isinstance(custom_operators, str) or not isinstance(custom_operators, Iterable):
        raise InvalidArgumentError(f"custom_operators: expected a list, found {custom_operators!r}")
    names = tuple(checked_text("custom_operators", name) for name in custom_operators)
    target_path, precision = _encode_path("target", target), _precision(precision)
    source = _hub.resolve(source)
    with _sources.as_file(source, example_inputs, dynamic_shapes) as file:
        _native.convert(
            source=_encode_path("source", file, "a path or a model"),
            target=target_path,
            precision=precision,
            optimize=bool(optimize),
            freeze_defaults=bool(freeze_defaults),
            custom_operators=names,
            allow_newer_opsets=bool(allow_newer_opsets),
            skip_padding=bool(skip_padding),
        )


def load(
    source: Path | bytes | bytearray | memoryview | _sources.ModelObject,
    *,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    device: str = "cpu",
    threads: int | None = None,
    precision: str | None = None,
    optimize: bool = True,
    verify_weights: bool = False,
    host_memory_limit: int | None = None,
    device_memory_limit: int | None = None,
    copy_file: bool = False,
    map_file: bool = False,
    operators: _operators.Operators | None = None,
    allow_newer_opsets: bool = False,
    skip_padding: bool = False,
) -> Model:
    """Loads a `.tier`, ONNX or `.mge` model. Its contents decide the format, and not its name.

    Args:
        source: A path, the contents of a file, or an object that `convert` takes.
        example_inputs: As for `convert`.
        dynamic_shapes: As for `convert`.
        device: "cpu", "cuda", "cuda:N", "vulkan" or "vulkan:N". A device that is not there is
            an error.
        threads: The CPU threads that a run may use; by default one for each core.
        precision: "fp32", "tf32", "fp16" or "bf16" overrides the file's default.
        optimize: As for `convert`. It must be true for a `.tier` file.
        verify_weights: Compares every weight with its checksum now, and not only before its use.
        host_memory_limit: The most bytes of host memory for the model, its sessions and results.
        device_memory_limit: Likewise for a GPU's memory.
        copy_file: Reads all of a `.tier` file now, and never needs it again.
        map_file: Vouches that the file will not change, so that processes can share its pages.
        operators: Functions for node types such as "com.example.Warp". Each takes the node's inputs
            as arrays and its attributes by keyword, and returns an array or a tuple of them.
        allow_newer_opsets: As for `convert`.
        skip_padding: As for `convert`.
    """
    options = {
        "device": checked_text("device", device),
        "precision": _precision(precision),
        "threads": checked_count("threads", threads),
        "verify_weights": bool(verify_weights),
        "host_memory_limit": checked_count("host_memory_limit", host_memory_limit, 63),
        "device_memory_limit": checked_count("device_memory_limit", device_memory_limit, 63),
        "copy_file": bool(copy_file),
        "map_file": bool(map_file),
        "operators": _operators.to_native(operators),
    }
    importing = {
        "optimize": bool(optimize),
        "allow_newer_opsets": bool(allow_newer_opsets),
        "skip_padding": bool(skip_padding),
    }
    source = _hub.resolve(source)
    with _sources.as_file(source, example_inputs, dynamic_shapes) as file:
        if isinstance(file, bytes | bytearray | memoryview):
            return open_model(Origin(bytes(file), options, importing))
        path = _encode_path("source", file, "a path or bytes, or a model of ONNX or PyTorch")
        return open_model(Origin(File(path, is_temporary=file is not source), options, importing))
