"""Text and chats in the extension's form."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from tiercel import _native
from tiercel._errors import InvalidArgumentError

# Each has a "role" and a "content", and may have more that JSON can hold, such as "tool_calls".
Messages: TypeAlias = Iterable[Mapping[str, Any]]

_NONE, _BOOL, _INTEGER, _REAL, _TEXT, _LIST, _MAP, _ABSENT = range(8)  # tiercel_chat_kind
_MAX_DEPTH = 64


def utf8(what: str, text: object) -> bytes:
    if not isinstance(text, str):
        raise InvalidArgumentError(f"{what}: expected a string, found {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeError as error:
        raise InvalidArgumentError(f"{what}: {error}") from error


def _value(what: str, key: bytes, value: object, depth: int) -> _native.ChatValue:
    if depth > _MAX_DEPTH:
        raise InvalidArgumentError(f"{what}: expected at most {_MAX_DEPTH} levels, found more")
    if value is None:
        return _native.ChatValue(_NONE, key, 0, 0, b"", [])
    if isinstance(value, numbers.Integral):
        if not -(2**63) <= int(value) < 2**63:
            raise InvalidArgumentError(f"{what}: expected integers of 64 bits, found a longer one")
        kind = _BOOL if isinstance(value, bool) else _INTEGER
        return _native.ChatValue(kind, key, int(value), 0, b"", [])
    if isinstance(value, numbers.Real):
        return _native.ChatValue(_REAL, key, 0, float(value), b"", [])
    if isinstance(value, str):
        return _native.ChatValue(_TEXT, key, 0, 0, utf8(what, value), [])
    if isinstance(value, Mapping):
        return _native.ChatValue(_MAP, key, 0, 0, b"", _members(what, value, depth + 1))
    if isinstance(value, list | tuple):
        items = [_value(what, b"", item, depth + 1) for item in value]
        return _native.ChatValue(_LIST, key, 0, 0, b"", items)
    raise InvalidArgumentError(f"{what}: expected what JSON can hold, found {type(value).__name__}")


def _members(what: str, members: Mapping[Any, Any], depth: int = 0) -> list[_native.ChatValue]:
    return [_value(what, utf8(f"{what}: a key", k), v, depth) for k, v in members.items()]


def _message(what: str, message: object) -> _native.ChatMessage:
    if not isinstance(message, Mapping):
        raise InvalidArgumentError(f"{what}: expected a dict, found {type(message).__name__}")
    fields = dict(message)
    role = utf8(f"{what}: role", fields.pop("role", None))
    if "content" not in fields:
        absent = _native.ChatValue(_ABSENT, b"content", 0, 0, b"", [])
        return _native.ChatMessage(role, b"", [absent, *_members(what, fields)])
    is_text = isinstance(fields["content"], str)
    content = utf8(f"{what}: content", fields.pop("content")) if is_text else b""
    return _native.ChatMessage(role, content, _members(what, fields))


def to_messages(messages: Messages) -> list[_native.ChatMessage]:
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise InvalidArgumentError(f"messages: expected a list, found {type(messages).__name__}")
    return [_message(f"messages[{i}]", message) for i, message in enumerate(messages)]


def to_options(
    variables: Mapping[str, Any],
    add_generation_prompt: bool,
    chat_template: str | None,
    continue_final_message: bool,
) -> _native.ChatOptions:
    return _native.ChatOptions(
        _members("the template's variables", variables),
        bool(add_generation_prompt),
        None if chat_template is None else utf8("chat_template", chat_template),
        bool(continue_final_message),
    )
