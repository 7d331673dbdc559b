"""Greedy decoding with the cache kept in a Tiercel session, for models with Optimum's names."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from test.zoo.inputs import Arrays

# The new tokens, and the logits that gave the last.
Generated = tuple[list[int], Any]
PAST = "past_key_values"


def empty_cache(model: Any) -> Arrays:
    pasts = [value for value in model.inputs if value.name.startswith(PAST)]
    return {x.name: np.zeros((1, x.shape[1], 0, x.shape[3]), x.dtype) for x in pasts}


def keeping_session(model: Any, **options: Any) -> Any:
    state = {name: name.replace(PAST, "present") for name in empty_cache(model)}
    return model.session(state=state, **options)


def generate(step: Callable[[Arrays], Any], prompt: list[int], count: int) -> Generated:
    """`step` takes the inputs but for the cache, and gives the logits."""
    tokens, seen = list(prompt), 0
    mask = np.ones((1, len(prompt) + count), np.int64)
    positions = np.arange(len(prompt) + count)[None]
    for _ in range(count):
        inputs = {
            "input_ids": np.array([tokens[seen:]]),
            "attention_mask": mask[:, : len(tokens)],
            "position_ids": positions[:, seen : len(tokens)],
        }
        logits = step(inputs)[0, -1].astype(np.float32, copy=False)
        seen = len(tokens)
        tokens.append(int(logits.argmax()))
    return tokens[len(prompt) :], logits


def tiercel_step(model: Any) -> Callable[[Arrays], Any]:
    """Position 0 starts a new sequence."""
    session, empty = keeping_session(model), empty_cache(model)
    return lambda x: session.run(x if x["position_ids"][0, 0] else x | empty)["logits"]


def timed(work: Callable[[], Generated]) -> tuple[float, Generated]:
    start = time.perf_counter()
    generated = work()
    return time.perf_counter() - start, generated
