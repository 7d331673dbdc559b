"""Converting and loading."""

import os
from collections.abc import Iterable

from tiercel import _native, _operators
from tiercel._errors import InvalidArgumentError, checked_count, checked_text
from tiercel._model import Model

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
    source: Path,
    target: Path,
    *,
    precision: str | None = None,
    optimize: bool = True,
    freeze_defaults: bool = False,
    custom_operators: Iterable[str] = (),
    allow_newer_opsets: bool = False,
) -> None:
    """Converts a model to a `.tier` file. After a failure `target` is as it was.

    Args:
        source: An ONNX or MegEngine file.
        target: The file to write.
        precision: "tf32", "fp16" or "bf16" becomes the file's default and its weights' type.
        optimize: False keeps the imported graph, with no rewrite beyond what running it needs.
        freeze_defaults: Turns each input that has a default into that constant.
        custom_operators: The node types, such as "com.example.Warp", that `load` will be given.
        allow_newer_opsets: Reads an ONNX opset that is newer than the newest known as that one,
            though what its operators compute may have changed.
    """
    if isinstance(custom_operators, str) or not isinstance(custom_operators, Iterable):
        raise InvalidArgumentError(f"custom_operators: expected a list, found {custom_operators!r}")
    names = tuple(checked_text("custom_operators", name) for name in custom_operators)
    _native.convert(
        source=_encode_path("source", source),
        target=_encode_path("target", target),
        precision=_precision(precision),
        optimize=bool(optimize),
        freeze_defaults=bool(freeze_defaults),
        custom_operators=names,
        allow_newer_opsets=bool(allow_newer_opsets),
    )


def load(
    source: Path | bytes | bytearray | memoryview,
    *,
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
) -> Model:
    """Loads a `.tier`, ONNX or `.mge` model. Its contents decide the format, and not its name.

    Args:
        source: A path, or the contents of a file.
        device: "cpu", "cuda" or "cuda:N". A device that is not there is an error.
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
    """
    options = _native.ModelOptions(
        device=checked_text("device", device),
        precision=_precision(precision),
        threads=checked_count("threads", threads),
        verify_weights=bool(verify_weights),
        host_memory_limit=checked_count("host_memory_limit", host_memory_limit, 63),
        device_memory_limit=checked_count("device_memory_limit", device_memory_limit, 63),
        copy_file=bool(copy_file),
        map_file=bool(map_file),
        operators=_operators.to_native(operators),
    )
    importing = {"optimize": bool(optimize), "allow_newer_opsets": bool(allow_newer_opsets)}
    if isinstance(source, bytes | bytearray | memoryview):
        return Model(_native.Model.load_bytes(bytes(source), options, **importing))
    path = _encode_path("source", source, "a path or bytes")
    return Model(_native.Model.load_file(path, options, **importing))
