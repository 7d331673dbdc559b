"""Embeddings and reranking."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tiercel import _native
from tiercel._chat import utf8
from tiercel._errors import InvalidArgumentError, checked_count, checked_text
from tiercel._files import Path, load
from tiercel._model import Model

# The text of one call of the library. Python runs its signal handlers between calls.
_CPU_CALL_BYTES = 1 << 15
_GPU_CALL_BYTES = 1 << 23
_BYTES_AROUND_A_TEXT = 8  # What its special tokens cost.


class _Encoder:
    def __init__(self, source: Path | Model, loading: Mapping[str, Any]) -> None:
        if isinstance(source, Model) and loading:
            raise InvalidArgumentError(f"{', '.join(loading)}: the model is loaded already")
        self._model = source if isinstance(source, Model) else load(source, **loading)

    @property
    def model(self) -> Model:
        return self._model

    def _batches(self, what: str, texts: Iterable[str], extra: int = 0) -> Iterator[list[bytes]]:
        """The texts of each call of the library. The last may have none."""
        if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
            raise InvalidArgumentError(f"{what}: expected a list, found {type(texts).__name__}")
        limit = _CPU_CALL_BYTES if self._model.device == "cpu" else _GPU_CALL_BYTES
        size = 0
        waiting: list[bytes] = []
        for i, text in enumerate(texts):
            waiting.append(utf8(f"{what}[{i}]", text))
            size += len(waiting[-1]) + extra + _BYTES_AROUND_A_TEXT
            if size >= limit:
                yield waiting
                waiting, size = [], 0
        yield waiting


def _options(max_tokens: int | None, batch_tokens: int | None) -> _native.EncoderOptions:
    return _native.EncoderOptions(
        checked_count("max_tokens", max_tokens), checked_count("batch_tokens", batch_tokens)
    )


class Embedder(_Encoder):
    """Turns texts into vectors, as sentence-transformers does. Any number of threads may use it.

    Args:
        source: A `.tier` file, a Hugging Face folder, `hf://OWNER/NAME` or a loaded `Model`.
        max_tokens: Texts are cut to this, instead of to the model's own limit.
        batch_tokens: The most tokens in one run of the model, unless a text has more.
        loading: The arguments of `load`, such as `device`, `threads` and `precision`.
    """

    def __init__(
        self,
        source: Path | Model,
        *,
        max_tokens: int | None = None,
        batch_tokens: int | None = None,
        **loading: Any,
    ) -> None:
        options = _options(max_tokens, batch_tokens)
        super().__init__(source, loading)
        self._handle = _native.Embedder(self._model._handle, options)

    @property
    def dimensions(self) -> int:
        return self._handle.dimensions

    def embed(self, texts: Iterable[str], *, prompt_name: str | None = None) -> NDArray[np.float32]:
        """Returns a row for each text.

        Args:
            texts: Any number, of any lengths.
            prompt_name: One of the model's prompts, such as "query", to put before each text. None
                is the model's default, and "" is no prompt.
        """
        name = None if prompt_name is None else checked_text("prompt_name", prompt_name)
        parts = []
        for some in self._batches("texts", texts):
            parts.append(np.empty((len(some), self.dimensions), np.float32))
            self._handle.embed(some, name, parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Reranker(_Encoder):
    """Scores passages with a cross-encoder. It takes the arguments of `Embedder`."""

    def __init__(
        self,
        source: Path | Model,
        *,
        max_tokens: int | None = None,
        batch_tokens: int | None = None,
        **loading: Any,
    ) -> None:
        options = _options(max_tokens, batch_tokens)
        super().__init__(source, loading)
        self._handle = _native.Reranker(self._model._handle, options)

    def score(self, query: str, passages: Iterable[str]) -> NDArray[np.float32]:
        """Returns a score for each passage. A higher one is more relevant."""
        text = utf8("query", query)
        batches = self._batches("passages", passages, len(text))
        return np.array([x for some in batches for x in self._handle.score(text, some)], np.float32)
