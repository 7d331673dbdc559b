"""jinja2, set up as transformers sets it up for chat templates."""

import datetime
import functools
import json
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.sandbox

SPECIAL_TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}


class _Generation(jinja2.ext.Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> jinja2.nodes.Node:
        next(parser.stream)
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("_body"), [], [], body).set_lineno(1)

    def _body(self, caller: Any) -> str:
        return caller()


def _raise(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


_ENVIRONMENT = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, jinja2.ext.loopcontrols]
)
_ENVIRONMENT.filters["tojson"] = _to_json
_ENVIRONMENT.globals["raise_exception"] = _raise
_ENVIRONMENT.globals["strftime_now"] = lambda pattern: datetime.datetime.now().strftime(pattern)
_compile = functools.lru_cache(maxsize=4)(_ENVIRONMENT.from_string)


def render(template: str, messages: list[dict[str, Any]], **variables: Any) -> str | None:
    """None if it fails."""
    defaults = {"tools": None, "documents": None, "add_generation_prompt": True, **SPECIAL_TOKENS}
    try:
        return _compile(template).render(defaults | variables, messages=messages)
    except Exception:  # A template can raise whatever Python's operators do.
        return None
