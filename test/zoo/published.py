"""Fetches the files that others publish."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

_PACKAGES = {"magika": "1.0.3", "rapidocr": "3.10.0", "silero_vad": "6.3", "skl2onnx": "1.20.0"}


def from_hub(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))


def unpack(target: Path, *requirements: str) -> Path:
    """Gives `target`, first installing the packages there, without what they depend on."""

    def install(draft: Path) -> None:
        options = ["--quiet", "--no-deps", "--no-compile", "--target", str(draft)]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *options, *requirements], check=True
        )

    return kept(target, install)


def from_package(folder: Path, package: str) -> Path:
    """Gives the folder of a Python package in which its maker ships models."""
    version = _PACKAGES[package]
    return unpack(folder / f"{package}-{version}", f"{package}=={version}") / package


def kept(path: Path, write: Callable[[Path], object]) -> Path:
    """Gives `path`. If that file or folder is missing, `write` makes it, whole or not at all."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export") as scratch:
            draft = Path(scratch) / path.name
            write(draft)
            draft.replace(path)
    return path
