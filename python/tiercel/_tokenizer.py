"""Text to tokens and back."""

from __future__ import annotations

import array
import operator
from collections.abc import Iterable
from typing import Any

from tiercel import _chat, _hub, _native
from tiercel._chat import Messages, utf8
from tiercel._errors import InvalidArgumentError, checked_count
from tiercel._files import Path, _encode_path
from tiercel._model import Model


def _ids(ids: Iterable[int]) -> list[int]:
    try:
        return array.array("i", map(operator.index, ids)).tolist()
    except (OverflowError, TypeError) as error:
        raise InvalidArgumentError(f"expected token ids, integers of 32 bits: {error}") from error


def _options(
    add_special_tokens: bool, plain_text: bool, max_tokens: int | None
) -> _native.TokenizeOptions:
    return _native.TokenizeOptions(
        bool(add_special_tokens), bool(plain_text), checked_count("max_tokens", max_tokens)
    )


class Detokenizer:
    """Made by `Tokenizer.detokenizer`. Its pieces are whole characters, and join to `decode`'s."""

    def __init__(self, handle: _native.Detokenizer) -> None:
        self._handle = handle

    def push(self, token: int) -> str:
        """Returns the text that no later token can change, which may be none."""
        return self._handle.push(*_ids([token])).decode()

    def finish(self) -> str:
        """Returns what was held back, and starts a new text."""
        return self._handle.finish().decode()


class Tokenizer:
    """Gives the ids that Hugging Face's `tokenizers` does. Any number of threads may use it.

    Args:
        source: A `tokenizer.json`, a folder or `hf://OWNER/NAME` that has one, or a `.tier` file
            or Model that came from such a folder.
    """

    def __init__(self, source: Path | Model) -> None:
        if isinstance(source, Model):
            self._handle = _native.Tokenizer(source._handle)
        else:
            path = _encode_path("source", _hub.resolve(source, weights=False), "a path or a Model")
            self._handle = _native.Tokenizer.of_file(path)

    @property
    def vocabulary_size(self) -> int:
        """One more than the largest id."""
        return self._handle.size

    def token_to_id(self, token: str) -> int | None:
        found = self._handle.find(utf8("token", token))
        return found if found >= 0 else None

    def id_to_token(self, token: int) -> str | None:
        return self._handle.token(*_ids([token])).decode() or None

    def token_bytes(self, token: int) -> bytes:
        """What a token stands for in the middle of a text. It may be a part of a character."""
        return self._handle.token_bytes(*_ids([token]))

    def encode(
        self,
        text: str,
        *,
        add_special_tokens: bool = True,
        plain_text: bool = False,
        max_tokens: int | None = None,
    ) -> list[int]:
        """Returns the text's ids.

        Args:
            text: Any string without lone surrogates.
            add_special_tokens: Puts the tokenizer's own, such as [CLS], around the text.
            plain_text: Keeps text that spells a special token from becoming it.
            max_tokens: Drops tokens from the text's end until so many are left.
        """
        options = _options(add_special_tokens, plain_text, max_tokens)
        return self._handle.encode(utf8("text", text), options)

    def encode_pair(
        self,
        first: str,
        second: str,
        *,
        add_special_tokens: bool = True,
        plain_text: bool = False,
        max_tokens: int | None = None,
    ) -> tuple[list[int], list[int]]:
        """Returns the ids and their types. `max_tokens` cuts the longer text first."""
        options = _options(add_special_tokens, plain_text, max_tokens)
        return self._handle.encode_pair(utf8("first", first), utf8("second", second), options)

    def decode(self, ids: Iterable[int], *, keep_special_tokens: bool = False) -> str:
        """Ids that the vocabulary lacks give no text, and broken characters give U+FFFD."""
        return self._handle.decode(_ids(ids), bool(keep_special_tokens)).decode()

    def detokenizer(self, *, keep_special_tokens: bool = False) -> Detokenizer:
        """Returns a decoder for tokens that come one at a time."""
        return Detokenizer(_native.Detokenizer(self._handle, bool(keep_special_tokens)))

    def encode_chat(
        self,
        messages: Messages,
        *,
        add_generation_prompt: bool = True,
        continue_final_message: bool = False,
        chat_template: str | None = None,
        **variables: Any,
    ) -> list[int]:
        """Returns the ids of a chat. No text of the caller's can become a special token.

        Args:
            messages: Each has a "role" and a "content", and perhaps more, such as "tool_calls".
            add_generation_prompt: Ends with the opening of the assistant's reply.
            continue_final_message: Ends inside the last message instead, for the model to go on.
            chat_template: A Jinja template to use instead of the model's.
            variables: For the template, such as `tools`.
        """
        options = _chat.to_options(
            variables, add_generation_prompt, chat_template, continue_final_message
        )
        return self._handle.encode_chat(_chat.to_messages(messages), options)

    def render_chat(
        self,
        messages: Messages,
        *,
        add_generation_prompt: bool = True,
        continue_final_message: bool = False,
        chat_template: str | None = None,
        **variables: Any,
    ) -> str:
        """The same as text, for reading. Encoding that could turn a message into special tokens."""
        options = _chat.to_options(
            variables, add_generation_prompt, chat_template, continue_final_message
        )
        return self._handle.render_chat(_chat.to_messages(messages), options).decode()
