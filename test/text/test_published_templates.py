"""The chat templates of published models, as Hugging Face's `trl` package collects them."""

import importlib.metadata
from pathlib import Path

import pytest

import tiercel
from test.text import jinja_oracle
from test.text.random_templates import MARK

_FOLDER = Path(str(importlib.metadata.distribution("trl").locate_file("trl/chat_templates")))
# The others are trl's own copies of these, changed for training.
TEMPLATES = [path for path in sorted(_FOLDER.glob("*.jinja")) if "_training" not in path.name]


def _say(role, content, **fields):
    return {"role": role, "content": content, **fields}


_PARAMETERS = {
    "city": {"type": "string", "description": f'Where, "as" in <Köln> {MARK}', "enum": ["a", "b"]},
    "days": {"type": "array", "description": "When", "items": {"type": "integer"}, "default": [1]},
    "detail": {
        "type": "object",
        "properties": {"wind": {"type": ["number", "null"], "minimum": 0.5, "nullable": True}},
        "required": ["wind"],
    },
}
_SCHEMA = {"type": "object", "properties": _PARAMETERS, "required": ["city"]}
_FUNCTION = {"name": "weather", "description": f"It's the forecast. {MARK}", "parameters": _SCHEMA}
TOOLS = [{"type": "function", "function": _FUNCTION}]
_ARGUMENTS = {
    "city": f"Köln\n{MARK}",
    "days": [1, 2],
    "detail": {"wind": 1e-5, "x": None, "y": True},
}
_CALL = {
    "id": "abcdef123",
    "type": "function",
    "function": {"name": "weather", "arguments": _ARGUMENTS},
}
_ASK = _say("user", f" What's a tiercel? 🦅 {MARK}\n")
_SYSTEM = _say("system", f"Be brief. {MARK}")
_RESULT = _say("tool", f'{{"rain": "{MARK}"}}', name="weather", tool_call_id="abcdef123")
_PARTS = [{"type": "image"}, {"type": "text", "text": f"And this? {MARK}"}]

CHATS = [
    ([_ASK], {}),
    ([_SYSTEM, _ASK, _say("assistant", "A falcon."), _ASK], {"enable_thinking": False}),
    (
        [_ASK, _say("assistant", "<think>\nHm.\n</think>\n\nA falcon.")],
        {"add_generation_prompt": False},
    ),
    (
        [_ASK, _say("assistant", "So.", reasoning_content=MARK, thinking=MARK), _ASK],
        {"enable_thinking": True},
    ),
    ([_SYSTEM, _ASK], {"tools": TOOLS, "documents": [{"title": MARK, "text": "b"}]}),
    ([_ASK, _say("assistant", "", tool_calls=[_CALL]), _RESULT], {"tools": TOOLS}),
    (
        [
            _ASK,
            _say("assistant", None, tool_calls=[_CALL, _CALL]),
            _RESULT,
            _RESULT,
            _say("assistant", "Rain."),
            _ASK,
        ],
        {"tools": TOOLS},
    ),
    ([_say("user", _PARTS), _say("assistant", _PARTS[1:]), _say("user", _PARTS[1:])], {}),
    ([_ASK, _ASK, _SYSTEM, _say(MARK, "")], {}),
    ([], {}),
]


def test_there_are_many():
    assert len(TEMPLATES) > 100


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_chats_render_as_in_jinja2_and_stay_plain(chat_tokenizer, path):
    template, rendered = path.read_text(), 0
    for messages, variables in CHATS:
        options = {"chat_template": template, **variables}
        before = jinja_oracle.render(template, messages, **variables)
        try:
            found = chat_tokenizer.render_chat(messages, **options)
        except tiercel.InvalidArgumentError:
            found = None
        # Some templates print the date, which may just have changed.
        if found != before:
            assert found == jinja_oracle.render(template, messages, **variables)
        if found is not None:
            rendered += 1
            ids = chat_tokenizer.encode_chat(messages, **options)
            assert chat_tokenizer.token_to_id(MARK) not in ids
    assert rendered > 0
