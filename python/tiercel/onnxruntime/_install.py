"""Takes the name `onnxruntime` in this process."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.metadata
import os
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path

from tiercel.onnxruntime import _process

_NAME = "onnxruntime"
_OURS = "tiercel.onnxruntime"


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        metadata = f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {_process.VERSION}\n"
        return {"METADATA": metadata, "top_level.txt": _NAME}.get(filename)

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parents[1] / path


class _Finder(importlib.metadata.DistributionFinder):
    """Libraries ask pip's records whether ONNX Runtime is there, and in which version."""

    def find_spec(self, *arguments: object, **options: object) -> None:
        return None

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context | None = None
    ) -> Iterator[_Distribution]:
        if context is None or (context.name or _NAME).lower() == _NAME:
            yield _Distribution()


def install() -> None:
    """Makes each later `import onnxruntime` in this process give this package."""
    package, capi = (importlib.import_module(name) for name in (_OURS, f"{_OURS}.capi"))
    if sys.modules.get(_NAME) is package:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == _NAME]:
        del sys.modules[name]
    sys.modules[_NAME], sys.modules[f"{_NAME}.capi"] = package, capi
    for module in pkgutil.iter_modules(capi.__path__):
        name = f"capi.{module.name}"
        sys.modules[f"{_NAME}.{name}"] = importlib.import_module(f"{_OURS}.{name}")
    # Its tools for editing models, such as `quantization`, are plain Python, and work as they are.
    if original := importlib.machinery.PathFinder.find_spec(_NAME):
        package.__path__ = [*(original.submodule_search_locations or ()), *package.__path__]
    sys.meta_path.append(_Finder())
