"""Text generation."""

from __future__ import annotations

import contextlib
import numbers
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np

from tiercel import _chat, _native
from tiercel._errors import CancelledError, InvalidArgumentError, checked_count
from tiercel._files import Path, load
from tiercel._model import Model

Prompt: TypeAlias = str | _chat.Messages | Iterable[int]

# Python runs its signal handlers between waits.
_WAIT_SECONDS = 0.05
_FINISH_REASONS: dict[int, Literal["stop", "length"]] = {1: "stop", 2: "length"}


class GenerateOptions(TypedDict, total=False):
    """What is left out, or None, is as the model's `generation_config.json` sets it.

    Attributes:
        max_tokens: The reply's limit. In any case it ends where the context does.
        temperature: 0 always takes the likeliest token.
        top_k: Keeps so many of the likeliest tokens; 0 keeps all.
        top_p: Keeps the fewest that together have this probability.
        min_p: Keeps those that have at least this fraction of the likeliest one's.
        repetition_penalty: Divides the logits of the tokens of the prompt and the reply.
        presence_penalty: Is taken off the logit of each token that is in the reply.
        frequency_penalty: Likewise, for each time that it is.
        logit_bias: Is added to the logits of these tokens.
        seed: Makes the draws repeatable.
        stop: The reply ends before the first of these.
        ignore_eos: Goes on after the model's end-of-sequence tokens.
        logprobs: Gives each token's log-probability, and so many of the likeliest tokens (0 to 20).
        prompt_logprobs: Gives those of the prompt's tokens.
        variables: For a chat's template, such as `tools` or `enable_thinking`.
        continue_final_message: Goes on with a chat's last message, and opens no new one.
        mask: Is called on the caller's thread before each token, with the reply's tokens so far. It
            returns the ids that may come, or an array with a bool for each of the vocabulary.
    """

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[int, float] | None
    seed: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool | None
    logprobs: int | None
    prompt_logprobs: bool | None
    variables: Mapping[str, Any] | None
    continue_final_message: bool | None
    mask: Callable[[list[int]], Any] | None


@dataclass(frozen=True)
class Reply:
    """What a Generator wrote.

    Attributes:
        text: It has no special token and no stop string.
        tokens: They include the one that ended the reply.
        finish_reason: "stop" or "length"; None while a stream goes on.
        prompt_tokens: The prompt's length, with its template.
        cached_tokens: Those of them that did not have to be computed.
        logprobs: One for each token, under the model's logits before any rule of sampling.
        top_logprobs: For each, the likeliest tokens with their log-probabilities.
        prompt_logprobs: One for each token of the prompt but its first.
    """

    text: str
    tokens: list[int]
    finish_reason: Literal["stop", "length"] | None
    prompt_tokens: int
    cached_tokens: int
    logprobs: list[float]
    top_logprobs: list[dict[int, float]]
    prompt_logprobs: list[float]


def _join(parts: Sequence[_native.Reply]) -> Reply:
    return Reply(
        text="".join(part.text for part in parts),
        tokens=[token for part in parts for token in part.tokens],
        finish_reason=_FINISH_REASONS.get(parts[-1].finish_reason) if parts else None,
        prompt_tokens=parts[-1].prompt_tokens if parts else 0,
        cached_tokens=parts[-1].cached_tokens if parts else 0,
        logprobs=[value for part in parts for value in part.logprobs],
        top_logprobs=[dict(likeliest) for part in parts for likeliest in part.top_logprobs],
        prompt_logprobs=[value for part in parts for value in part.prompt_logprobs],
    )


def _read(
    generation: _native.Generation, wait: Callable[[float], _native.Reply]
) -> Iterator[_native.Reply]:
    try:
        while True:
            part = wait(_WAIT_SECONDS)
            if part.finish_reason or part.tokens or part.prompt_logprobs:
                yield part
            if part.finish_reason:
                return
    finally:
        generation.cancel()  # A traceback may keep it alive for long.


class Stream(Iterator[str]):
    """The pieces of a reply's text, as they come. Closing or dropping it cancels the request."""

    def __init__(self, generation: _native.Generation) -> None:
        self._generation = generation
        self._unread = _read(generation, generation.next)
        self._parts: list[_native.Reply] = []
        self._is_closed = False

    def __next__(self) -> str:
        while not self._is_closed:
            try:
                part = next(self._unread)
            except CancelledError:
                if self._is_closed:
                    break
                raise
            self._parts.append(part)
            if part.text:
                return part.text
        raise StopIteration

    @property
    def reply(self) -> Reply:
        """All that has been read so far."""
        return _join(self._parts)

    def close(self) -> None:
        """Ends the iteration, from any thread."""
        self._is_closed = True
        self._generation.cancel()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _mask_bytes(allowed: Any, size: int) -> bytes:
    array = np.asarray(allowed if hasattr(allowed, "__array__") else list(allowed))
    if array.dtype == bool and array.shape == (size,):
        return array.tobytes()
    are_ids = array.dtype.kind in "iu" and array.ndim == 1
    if array.size and not (are_ids and 0 <= array.min() <= array.max() < size):
        raise InvalidArgumentError(f"mask: expected ids below {size}, or that many bools")
    mask = np.zeros(size, bool)
    mask[array.astype(np.intp)] = True
    return mask.tobytes()


def _native_options(options: Mapping[str, Any], vocabulary_size: int) -> _native.GenerateOptions:
    result = _native.GenerateOptions()
    for name, value in options.items():
        if name not in GenerateOptions.__annotations__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        if value is None:
            continue
        try:
            if name == "mask" and callable(value):
                result.set_mask(lambda reply, f=value: _mask_bytes(f(reply), vocabulary_size))
            elif name == "stop" and isinstance(value, str):
                result.stop = [value]
            elif name in ("variables", "continue_final_message"):
                continues = bool(options.get("continue_final_message"))
                result.chat = _chat.to_options(
                    options.get("variables") or {}, True, None, continues
                )
            elif name == "seed":
                result.seed = operator.index(value) % 2**64
            elif name == "logprobs" and isinstance(value, bool):
                result.logprobs = 0 if value else None
            else:
                setattr(result, name, value)
        except (AttributeError, TypeError):
            raise InvalidArgumentError(f"{name}: cannot be {value!r:.100}") from None
    return result


class Generator:
    """A language model. Any number of threads may call it, and it batches their requests.

    Args:
        source: A `.tier` file, a Hugging Face folder, `hf://OWNER/NAME` or a loaded `Model`.
        cache_tokens: The tokens that the KV cache holds, for all requests together.
        step_tokens: The most tokens in one run of the model.
        max_running: The most requests in one run; others wait.
        drafts: Whether to try, several tokens at a time, if the text repeats itself.
        loading: The arguments of `load`, such as `device`, `threads` and `precision`.
    """

    def __init__(
        self,
        source: Path | Model,
        *,
        cache_tokens: int | None = None,
        step_tokens: int | None = None,
        max_running: int | None = None,
        drafts: bool = True,
        **loading: Any,
    ) -> None:
        limits = {
            "cache_tokens": checked_count("cache_tokens", cache_tokens),
            "step_tokens": checked_count("step_tokens", step_tokens),
            "max_running": checked_count("max_running", max_running),
        }
        if isinstance(source, Model) and loading:
            raise InvalidArgumentError(f"{', '.join(loading)}: the model is loaded already")
        self._model = source if isinstance(source, Model) else load(source, **loading)
        self._handle = _native.Generator(self._model._handle, **limits, drafts=bool(drafts))

    @property
    def model(self) -> Model:
        return self._model

    @property
    def context_length(self) -> int:
        """The most tokens of a prompt and its reply together: the model's limit, or the cache's."""
        return self._handle.context_length

    @property
    def vocabulary_size(self) -> int:
        return self._handle.vocabulary_size

    @property
    def counts(self) -> dict[str, int]:
        """`steps` so far, the `step_requests` and `step_tokens` in them, and `unfinished` now."""
        return self._handle.counts

    def generate(self, prompt: Prompt, **options: Unpack[GenerateOptions]) -> Reply:
        """Answers a chat's messages through the model's template, or continues a string or ids."""
        generation = self._start(prompt, options)
        return _join(list(_read(generation, generation.finish)))

    def stream(self, prompt: Prompt, **options: Unpack[GenerateOptions]) -> Stream:
        """Starts as `generate` does, and returns at once."""
        return Stream(self._start(prompt, options))

    def _start(self, prompt: Prompt, options: GenerateOptions) -> _native.Generation:
        native = _native_options(options, self.vocabulary_size)
        if isinstance(prompt, str):
            return self._handle.start_text(_chat.utf8("prompt", prompt), native)
        if isinstance(prompt, Iterable) and not isinstance(prompt, bytes | bytearray | Mapping):
            items: list[Any] = list(prompt)
            if all(isinstance(item, int | numbers.Integral) for item in items):
                with contextlib.suppress(TypeError):  # One is beyond 32 bits.
                    return self._handle.start_tokens(items, native)
            elif all(isinstance(item, Mapping) for item in items):
                return self._handle.start_chat(_chat.to_messages(items), native)
        raise InvalidArgumentError("prompt: expected a string, or a list of messages or token ids")
