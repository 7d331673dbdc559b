"""Seeded templates that use all that the engine has, and are mostly well typed."""

import random
import re
from typing import Any

# The templates never spell this themselves.
MARK = "§"

MESSAGES = [
    {"role": "system", "content": f' Be {MARK}brief.\n\nIt\'s "so" <b>&\\ \x1c'},
    {"role": "user", "content": f"Straße ΟΔΟΣ İ ǆ 🦅{MARK}a,b,,c\r\n\t\0\u2028 ", "n": -2},
    {"role": MARK, "content": "", MARK: [1.5, None, True, {"a": MARK}], "n": 7},
]
VARIABLES: dict[str, Any] = {
    "t": f"a {MARK}B-c(d) a",
    "words": ["b", "A", MARK, "a", "", "10"],
    "d": {"b": 1, "A": [2, MARK], MARK: {"x": 1e-7}, "items": "i", "pop": 3},
}

_FROM_CHAT = ["messages[0].content", "messages[1]['content']", "messages[-1].role", "bos_token"]
# In a rule, <T> is text, <N> a number, <L> a list, <M> a mapping, <B> a condition and <A> anything.
# The first list of each kind has the rules that do not recurse.
_RULES = {
    "T": (
        [
            "t",
            "'a'",
            "''",
            "' '",
            "','",
            "'<a\\n\\u00e9\\'>'",
            '"x" "y"',
            *_FROM_CHAT,
            "'12'",
            "' 1_0.5e1 '",
        ],
        """<T> + <T>; <A> ~ <A>; <T> * <I>; <T>[<I>]; <T>[<I>:]; <T>[<I>:<I>:<I>]; <T>[::-1];
        <A>|string; <A>|trim; <T>|trim(<T>); <T>|upper; <T>|lower; <T>|title; <T>|capitalize;
        <T>.title(); <T>.upper(); <T>.strip(<T>); <T>.lstrip(); <T>.rstrip(<T>); <T>|reverse;
        <T>.replace(<T>, <T>); <T>|replace(<T>, <A>, <I>); <T>.removeprefix(<T>); <T>|first;
        <T>.removesuffix(<T>); <L>|join(<T>); <T>.join(<W>); <A>|tojson; <A>|tojson(indent=<I>);
        <A>|tojson(true, sort_keys=true); <A>|tojson(separators=(',', <T>)); <T>|indent(<I>);
        <T>|indent(<T>, true, true); <T>|safe; <T>|e; '%s%%%d' % (<A>, <N>); '<%s>'|format(<A>);
        '{}{{{k}}}'.format(<A>, k=<A>); <W>|last; <W>|max; <W>|min(true); macro(<A>, b=<A>);
        macro(*<L>); macro(**{'a': <A>})""",
    ),
    "I": (["0", "1", "2", "-1", "-3", "5", "true"], "<L>|length % 4; <I> - <I>"),
    "N": (
        ["0", "1", "3", "-7", "2.5", "1e16", "-0.1", "1_000", "true", "messages[1].n"],
        """<N> + <N>; <N> - <N> * <N>; <N> / <N>; <N> // <N>; <N> % <N>; <I> ** <I>; -<N>; <N>|abs;
        <A>|int; <A>|float; <A>|length; <T>.find(<T>); <T>.rfind(<T>); <T>.count(<T>);
        <L>.count(<A>); [<N>, <N>]|sum; range(<I>, <I>, <I>)|sum; ns.n""",
    ),
    "W": (
        ["words", "['a', 'B']"],
        """<T>.split(); <T>.split(<T>); <T>.rsplit(<T>, <I>); <T>.split(none, <I>); <T>|list;
        <T>.rsplit(none, <I>); <T>.splitlines(<I>); <W>|sort; <W>|sort(true, true); <M>|list;
        <W>|unique|list; <W>|map('upper')|list; <W>|select|list; <W>|reject('in', <T>)|list;
        messages|map(attribute='role')|list; <M>.keys()|list; <W> + [<T>]""",
    ),
    "L": (
        ["[]", "words", "messages", "(1, 'a')", "(2,)"],
        """<W>; [<A>, <A>]; <L>|list + <L>|list; <L> * <I>; <L>[<I>:<I>]; <L>[::<I>]; <M>|dictsort;
        <M>|items|list; <M>.values()|list; <M>.items()|list; <L>|reverse|list; range(<I>)|list;
        <L>|selectattr('n', 'defined')|list; <L>|rejectattr('role', '==', <T>)|list;
        messages|sort(attribute='role'); <L>|map(attribute='n', default=<A>)|list;
        <L>|select('string')|list; <L>|map('tojson')|list; range(<I>, 9, 2)[<I>:<I>:<I>]|list""",
    ),
    "M": (
        ["d", "{}", "messages[2]"],
        "{<T>: <A>, 'a': <A>}; dict(<M>, b=<A>); dict(<M>|items); dict(**<M>)",
    ),
    "B": (
        ["true", "False", "add_generation_prompt"],
        """<A> == <A>; <A> != <A>; <N> < <N> <= <N>; <T> >= <T>; <W> > <W>; <T> in <T>; not <A>;
        <A> not in <L>; <T> in <M>; <T>.startswith(<T>); <T>.endswith((<T>, <T>)); <A> is none;
        <A> is defined; <A> is not string; <A> is iterable; <A> is sequence; <A> is mapping;
        <A> is number; <A> is integer; <A> is float; <A> is true; <A> is boolean; <N> is odd;
        <N> is divisibleby 3; <A> is sameas false; <N> is lt(<N>); <B> and <B> or not <B>""",
    ),
    "A": (
        ["x", "y", "none", "missing", "tools", "ns.v", "d.pop", "d['items']", "d.A.0"],
        """<T>; <T>; <T>; <N>; <L>; <M>; <B>; <A> or <A>; <A> and <A>; <A> if <B> else <A>;
        <A> if <A>; <A>|default(<A>); <A>|d(<A>, true); <M>[<T>]; <M>.get(<T>); <M>.get(<T>, <A>);
        <L>[<I>]; <L>|first; <L>|select|first; <M>.b""",
    ),
}
_SPACES = ["", "", " ", "\n", "  \n\t ", "\r\n", "\n\n", "a", " b \n", "{", "#}", "\u3000"]
_TAGS = """
    {{ <A> }}; {{ <A> }}; {{ <T> }}; {{ <T> }}; {% set x = <A> %}; {% set ns.v = <A> %};
    {% set x, y = <A>, <A> %}; {% set ns.n = ns.n + 1 %}; {# note #};
    {% raw %} {{ x }} {% endraw %}"""
_BLOCKS = """
    {% if <A> %}<S>{% endif %}; {% if <B> %}<S>{% elif <B> %}<S>{% else %}<S>{% endif %};
    {% for x in <L> %}<S><P>{% endfor %}; {% for y in <M> %}<P><S>{% else %}<S>{% endfor %};
    {% for x, y in <M>.items() if <B> %}<S><P>{% endfor %};
    {% for x in <L> if ns.n < 3 %}{% set ns.n = ns.n + 1 %}<P>{% endfor %};
    {% set y %}<S>{% endset %}; {% set x | trim %}<S>{% endset %};
    {% filter upper | replace('A', 'b') %}<S>{% endfilter %};
    {% generation %}<S>{% endgeneration %}"""
_IN_LOOPS = """
    {{ loop.index }}{{ loop.first }}; {{ loop.last }}; {{ loop.revindex0 }}{{ loop.length }};
    {{ loop.previtem }}{{ loop.nextitem }}; {% if <B> %}{% break %}{% endif %};
    {% if <B> %}{% continue %}{% endif %}{{ loop.index0 }}"""
_PRELUDE = (
    "{% set ns = namespace(n=0) %}{% set x = 1 %}"
    "{% macro macro(a, b=2, c=a) %}{{ b }}{{ x }}{% set x = c %}{{ x }}{% endmacro %}"
)


def _pick(rng: random.Random, rules: str) -> str:
    return rng.choice(rules.split(";")).strip()


def _expand(rng: random.Random, rule: str, depth: int) -> str:
    def part(match: re.Match[str]) -> str:
        kind = match[1]
        if kind in "SP":
            return _statements(rng, depth - 1, _IN_LOOPS if kind == "P" else None)
        leaves, rules = _RULES[kind]
        if kind == "A" and rng.random() < 0.5:
            return _expand(rng, f"<{rng.choice('TTNLMB')}>", depth)
        if depth <= 0 or rng.random() < 0.3:
            return rng.choice(leaves)
        inner = _expand(rng, _pick(rng, rules), depth - 1)
        # Without brackets the operators' precedence shows.
        is_bare = rng.random() < 0.1 and not rule[match.end() :].startswith(".")
        return inner if is_bare else f"({inner})"

    return re.sub("<([A-Z])>", part, rule)


def _statements(rng: random.Random, depth: int, rules: str | None = None) -> str:
    def space(match: re.Match[str]) -> str:
        sign = rng.choice(["", "", "-", "" if match[0] == "}}" else "+"])
        spaces = rng.choice(_SPACES)
        return spaces.strip("{") + match[0] + sign if "{" in match[0] else sign + match[0] + spaces

    def statement() -> str:
        rule = _pick(rng, rules or (_BLOCKS if depth > 0 and rng.random() < 0.4 else _TAGS))
        spaced = re.sub("{[{%#]|[}%#]}", space, rule)
        return _expand(
            rng, re.sub("{(?={[{%#])", "{ ", spaced), depth + 1 if "<S>" not in rule else depth
        )

    return "".join(statement() + " " * rng.randrange(2) for _ in range(rng.randint(1, 2)))


def random_template(seed: int) -> str:
    return _PRELUDE + _statements(random.Random(seed), 2)
