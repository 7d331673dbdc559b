"""Seeded inputs for the models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from test.zoo.broad import Broad
from test.zoo.catalog import Variant

Arrays = dict[str, NDArray[Any]]


def make_inputs(
    variant: Variant, batch: int, length: int = 128, padded: bool = False, seed: int = 0
) -> Arrays:
    """Returns the model's inputs, in its order. `length` and `padded` apply to text models.

    In a padded batch the rows run from a single token up to all but one, so that every row has
    padding and the mask changes the answer.
    """
    random = np.random.default_rng([seed, batch, length])
    if isinstance(variant, Broad):
        return variant.draw_inputs(batch, random)
    if not variant.is_text:
        shape = (batch, 3, variant.image_size, variant.image_size)
        return {"input": random.standard_normal(shape, dtype=np.float32)}

    kept = np.linspace(length - 1, 1, batch).astype(np.int64) if padded else np.full(batch, length)
    positions = np.arange(length)
    mask = (positions < kept[:, None]).astype(np.int64)
    second_sentence = (positions > kept[:, None] // 2).astype(np.int64)
    return {
        "input_ids": random.integers(1, variant.vocabulary_size, (batch, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": second_sentence * mask,
    }
