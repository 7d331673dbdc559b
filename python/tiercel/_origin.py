"""What a Model was loaded from, so that it can be loaded again in another process or device."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tiercel import _native
from tiercel._errors import FileError, UnsupportedError


def _stamp(path: bytes) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:  # Loading says why.
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class File:
    """A path, and what tells whether it still names the same contents."""

    path: bytes
    is_temporary: bool = False
    stamp: tuple[int, ...] | None = None  # From when it was first loaded.

    def changed(self) -> FileError:
        name = os.fsdecode(self.path)
        return FileError(f"{name}: the file has changed or gone since the model was loaded")

    def check(self) -> None:
        if _stamp(self.path) != self.stamp:
            raise self.changed()

    def read(self) -> bytes:
        self.check()
        with open(self.path, "rb") as file:
            contents = file.read()
        self.check()
        return contents


@dataclass(frozen=True)
class Origin:
    """Once loaded, it holds only memory that the Model holds anyway.

    Attributes:
        source: None if nothing is left of it.
        options: The arguments of `_native.ModelOptions`.
        importing: How to convert `source`; empty if that is a `.tier` file.
        checksum: Of what `source` was converted to. Its external data may change unseen.
    """

    source: File | bytes | _native.Converted | None
    options: Mapping[str, Any]
    importing: Mapping[str, bool] = field(default_factory=dict)
    checksum: int | None = None

    def with_options(self, **changes: Any) -> Origin:
        return replace(self, options={**self.options, **changes})

    def load(self) -> tuple[_native.Model, Origin]:
        """Returns the model, and what to remember of it."""
        source, options = self._available_source(), _native.ModelOptions(**self.options)
        if isinstance(source, _native.Converted):
            return _native.Model.load_converted(source, options), self
        importing = {"optimize": True, "allow_newer_opsets": False, "skip_padding": False}
        importing.update(self.importing)
        kept: File | bytes | None
        if isinstance(source, File):
            if source.stamp is not None:
                source.check()
            stamp = _stamp(source.path)
            handle, converted = _native.Model.load_file(source.path, options, **importing)
            if converted and self.checksum is not None and converted.checksum() != self.checksum:
                raise source.changed()
            # A link to a source model also says where its external data is.
            resolve = os.path.abspath if converted else os.path.realpath
            kept = None if source.is_temporary else File(resolve(source.path), stamp=stamp)
        else:
            handle, converted = _native.Model.load_bytes(source, options, **importing)
            kept = None if self.options["copy_file"] else source
        if converted is None:
            return handle, Origin(kept, self.options)
        if self.options["copy_file"]:
            return handle, replace(self, source=kept, checksum=converted.checksum())
        return handle, Origin(converted, self.options)

    def portable(self) -> Origin:
        """Returns one to pickle. It holds the model, unless processes are to share a mapping."""
        source = self._available_source()
        if isinstance(source, _native.Converted):
            return Origin(source.read(), self.options)
        if isinstance(source, bytes):
            return self
        source.check()
        if self.importing:
            _, converted = self.with_options(copy_file=False).load()
            return replace(converted.portable(), options=self.options)
        return self if self.options["map_file"] else Origin(source.read(), self.options)

    def _available_source(self) -> File | bytes | _native.Converted:
        if self.source is None:
            raise UnsupportedError(
                "a model that was loaded from memory with copy_file has kept nothing to pickle"
            )
        return self.source
