"""Drives the packed decoders and encoders that Hugging Face folders convert to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np

import tiercel
from test.zoo.engines import relative_error

_PAGED_TOLERANCE = 2e-3  # The cache has 16 bits.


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


def _logits_of_export(path: Path, ids: np.ndarray) -> np.ndarray:
    """ONNX Runtime's, for one whole sequence."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    rows = {"input_ids": ids, "position_ids": range(len(ids)), "attention_mask": [1] * len(ids)}
    feeds = {}
    for x in session.get_inputs():
        if x.name in rows:
            feeds[x.name] = np.array([rows[x.name]], np.int64)
        else:  # onnxruntime-genai's builder leaves some sizes open, which are 32 in the zoo.
            size = x.shape[3] if isinstance(x.shape[3], int) else 32
            # A sliding cache has a capacity in place of a length.
            length = 64 if x.shape[2] == "past_sliding_length" else 0
            feeds[x.name] = np.zeros((1, x.shape[1], length, size), np.float32)
    return np.asarray(session.run(["logits"], feeds)[0])[0]


def expect_logits_of_export(folder: Path) -> None:
    """Runs two sequences together and in parts."""
    first, second = (np.random.default_rng(n).integers(50, size=n) for n in (40, 9))
    model = tiercel.load(folder, threads=1)
    assert "why_not_paged" not in model.metadata, model.metadata["why_not_paged"]
    decoder = PackedDecoder(model, pages=2)
    found = [
        decoder.step({"first": list(first[:30])}, all_rows=True),
        decoder.step({"first": list(first[30:]), "second": list(second[:8])}, all_rows=True),
        decoder.step({"second": list(second[8:])}),
    ]
    expected = [_logits_of_export(folder / "model.onnx", ids) for ids in (first, second)]
    assert relative_error(np.concatenate(found), np.concatenate(expected)) <= _PAGED_TOLERANCE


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
