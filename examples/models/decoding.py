"""Greedy decoding with a cache of keys and values, for decoders that Optimum exported."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from test.zoo.engines import Engine
from test.zoo.inputs import Arrays


def empty_cache(layers: int, heads: int, sides: tuple[str, ...] = ("",)) -> Arrays:
    """For heads of width 64."""
    return {
        f"past_key_values.{layer}.{side}{part}": np.zeros((1, heads, 0, 64), np.float32)
        for layer in range(layers)
        for side in sides
        for part in ("key", "value")
    }


def decode(
    decoder: Engine,
    prompt: list[int],
    cache: Arrays,
    others: Callable[[int, int], Arrays],
    end: int,
    limit: int,
) -> tuple[list[int], NDArray[Any]]:
    """Gives the tokens after the prompt, before `end` and at most `limit`, and each step's logits.

    `others` gives a step's remaining inputs, from the numbers of cached and of all tokens.
    """
    ids, cached, cache = list(prompt), 0, dict(cache)
    logits: list[NDArray[Any]] = []
    while len(logits) < limit:
        outputs = decoder(
            {"input_ids": np.array([ids[cached:]])} | others(cached, len(ids)) | cache
        )
        for name in cache:
            # Only the first step gives an encoder's keys and values.
            if ".encoder." not in name or not cached:
                cache[name] = outputs[name.replace("past_key_values", "present")]
        logits.append(outputs["logits"][0, -1])
        if logits[-1].argmax() == end:
            break
        cached = len(ids)
        ids.append(int(logits[-1].argmax()))
    return ids[len(prompt) :], np.stack(logits)


def decode_merged(
    decoder: Engine, prompt: list[int], size: tuple[int, int], encoded: Arrays, end: int
) -> tuple[list[int], NDArray[Any]]:
    """For a decoder of `size` layers and heads, whose If picks the first or a later step."""

    def others(cached: int, total: int) -> Arrays:
        return encoded | {"use_cache_branch": np.array([cached > 0])}

    return decode(decoder, prompt, empty_cache(*size, ("decoder.", "encoder.")), others, end, 64)
