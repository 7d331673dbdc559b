"""What the examples have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from test.zoo.inputs import Arrays


@dataclass(frozen=True)
class Answer:
    # For people to read. Engines must agree on it exactly.
    text: str
    # The numbers behind it.
    arrays: Arrays


@dataclass(frozen=True)
class Job:
    """A model and its input, ready for any engine."""

    files: list[Path]
    # Takes an open Engine for each file.
    run: Callable[..., Answer]
    # The fp32 files, if `files` are quantized or fp16.
    originals: list[Path] | None = None
    # The last bit of an input changes the numbers wholly, so engines cannot agree on them.
    chaotic: bool = False
