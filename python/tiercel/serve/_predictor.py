"""Offline inference with Ray Data."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import tiercel


class Predictor:
    """A callable for Ray Data's `map_batches`, which adds the model's outputs as columns.

    Args:
        model: A path that every node can read, or a file's contents.
        columns: The column for each input. By default it has the input's name.
        outputs: The outputs to compute; by default all.
        keep: The columns to pass on; by default those that are not fed to the model.
        **options: For `tiercel.load`. `threads` defaults to 1, which is what Ray gives an actor.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        *,
        columns: Mapping[str, str] | None = None,
        outputs: Sequence[str] | None = None,
        keep: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        options.setdefault("threads", 1)
        self._model = tiercel.load(model, **options)
        required = [value.name for value in self._model.inputs if not value.may_be_left_out]
        self._columns = {**{name: name for name in required}, **(columns or {})}
        self._outputs = outputs
        self._keep = keep

    def __call__(self, batch: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        fed = self._columns.values()
        keep = [name for name in batch if name not in fed] if self._keep is None else self._keep
        for column in (*fed, *keep):
            if column not in batch:
                message = f"expected a column '{column}', found {list(batch)}"
                raise tiercel.InvalidArgumentError(message)
        inputs = {name: batch[column] for name, column in self._columns.items()}
        results = self._model.run(inputs, self._outputs)

        rows = len(next(iter(batch.values())))
        for name, result in results.items():
            if name in keep:
                message = f"output '{name}' would replace a column; leave that out of `keep`"
                raise tiercel.InvalidArgumentError(message)
            if result.shape[:1] != (rows,):
                message = f"output '{name}': expected {rows} rows, found the shape {result.shape}"
                raise tiercel.InvalidArgumentError(message)
        return {name: batch[name] for name in keep} | results
