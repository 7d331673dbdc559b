"""`optimized_model_filepath`. Callers read that file as ONNX, so it receives the source model."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

import tiercel
from tiercel import _sources
from tiercel.onnxruntime._metadata import read_header


def _write_whole(source: str | bytes, path: Path) -> None:
    """`path` is alone in its folder, so a copy finds no other model's external data there."""
    if isinstance(source, bytes):
        path.write_bytes(source)
        return
    shutil.copyfile(source, path)
    try:
        tiercel.load(path)
    except (tiercel.FileError, tiercel.InvalidModelError):  # Its weights are in other files.
        import onnx
        from google.protobuf.message import EncodeError

        proto = onnx.load(source, "protobuf")
        try:
            path.write_bytes(proto.SerializeToString())
        except (EncodeError, ValueError):  # Protobuf's messages end at 2 GiB.
            _sources.save_proto(proto, str(path))


def save_equivalent(source: str | bytes, target: str) -> None:
    """Replaces only an ONNX model or an empty file, and leaves no partial one."""
    path = Path(target).resolve()
    if isinstance(source, str) and Path(source).resolve() == path:
        return
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or read_header(target))):
        raise tiercel.FileError(f"{target}: it is not an ONNX model, so it is not replaced")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        written = Path(folder, path.name)
        _write_whole(source, written)
        # External data has a new, random name, and must be in place before the model is.
        for file in sorted(Path(folder).iterdir(), key=written.__eq__):
            file.replace(path.parent / file.name)
