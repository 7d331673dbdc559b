"""`hf://OWNER/NAME`: a model of the Hugging Face hub. Nothing else uses the network."""

import importlib
from pathlib import Path
from typing import TypeVar

from tiercel._errors import FileError, InvalidArgumentError, UnsupportedError

SCHEME = "hf://"

# The settings of the model, its tokenizer and sentence-transformers.
_SETTINGS = ["*.json", "*.jinja"]
# The first kind that a repository has is taken. Many hold the same weights in several formats.
_WEIGHTS = [
    ["model*.safetensors", "*_Dense/model.safetensors"],
    ["model.onnx*"],
    ["onnx/model.onnx*"],
]

_Source = TypeVar("_Source")


def resolve(source: _Source, *, weights: bool = True) -> _Source | str:
    """Downloads `hf://OWNER/NAME[@REVISION]` and gives its folder, or anything else as it is."""
    if not isinstance(source, str) or not source.startswith(SCHEME):
        return source
    try:
        hub = importlib.import_module("huggingface_hub")
    except ImportError as error:
        raise UnsupportedError(f"{source}: expected huggingface_hub to be installed") from error
    name, _, revision = source.removeprefix(SCHEME).partition("@")

    def download(patterns: list[str]) -> str:
        try:
            return hub.snapshot_download(name, revision=revision or None, allow_patterns=patterns)
        except hub.errors.HFValidationError as error:
            raise InvalidArgumentError(f"{source}: expected {SCHEME}OWNER/NAME: {error}") from error
        except Exception as error:  # Its HTTP library's errors have no base in common with its own.
            raise FileError(f"{source}: cannot download it: {error}") from error

    if not weights:
        return download(_SETTINGS)
    for patterns in _WEIGHTS:
        folder = download(_SETTINGS + patterns)
        if any(Path(folder).glob(patterns[0])):
            return folder
    raise UnsupportedError(f"{source}: expected weights as safetensors or ONNX, found neither")
