"""Drives the packed decoders and encoders that Hugging Face folders convert to."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

import tiercel


def _offsets(sequences: Sequence[Sequence[int]]) -> np.ndarray:
    return np.cumsum([0, *map(len, sequences)], dtype=np.int32)


class PackedDecoder:
    """Keeps the pages of sequences that the caller names, and never frees one."""

    def __init__(self, model: tiercel.Model, pages: int, table_width: int | None = None) -> None:
        self.session = model.session()
        self.page_size = int(model.metadata["kv_page_size"])
        self.pools = {
            x.name: model.resident_empty((pages, *cast("tuple[int, ...]", x.shape)[1:]), x.dtype)
            for x in model.inputs
            if x.name.startswith("kv_pages.")
        }
        self._free = list(range(pages))
        self._table_width = table_width or pages
        self._pages: dict[object, list[int]] = {}
        self._lengths: dict[object, int] = {}

    def inputs(self, tokens: Mapping[object, Sequence[int]], all_rows: bool) -> dict[str, object]:
        """Gives the inputs of a step that adds these tokens to each sequence."""
        table = np.full((len(tokens), self._table_width), -1, np.int32)
        positions: list[int] = []
        for row, (name, ids) in enumerate(tokens.items()):
            start = self._lengths.get(name, 0)
            self._lengths[name] = start + len(ids)
            positions += range(start, start + len(ids))
            pages = self._pages.setdefault(name, [])
            while len(pages) * self.page_size < self._lengths[name]:
                pages.append(self._free.pop())
            table[row, : len(pages)] = pages
        offsets = _offsets(list(tokens.values()))
        return self.pools | {
            "input_ids": np.array([i for ids in tokens.values() for i in ids], np.int32),
            "positions": np.array(positions, np.int32),
            "query_offsets": offsets,
            "lengths": np.array([self._lengths[name] for name in tokens], np.int32),
            "page_table": table,
            "logit_rows": np.arange(offsets[-1], dtype=np.int32) if all_rows else offsets[1:] - 1,
        }

    def step(self, tokens: Mapping[object, Sequence[int]], all_rows: bool = False) -> np.ndarray:
        """Gives the logits of each sequence's last token, or of all the tokens."""
        return np.asarray(self.session.run(self.inputs(tokens, all_rows))["logits"])


def encode(
    model: tiercel.Model, ids: Sequence[Sequence[int]], types: Sequence[Sequence[int]]
) -> np.ndarray:
    """Gives a packed encoder's one output."""
    inputs = {
        "input_ids": np.concatenate(ids).astype(np.int32),
        "token_type_ids": np.concatenate(types).astype(np.int32),
        "positions": np.concatenate([np.arange(len(x), dtype=np.int32) for x in ids]),
        "query_offsets": _offsets(ids),
    }
    return np.asarray(model.run(inputs)[model.outputs[0].name])
