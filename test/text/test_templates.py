"""Chat templates give what jinja2 does, within limits, and keep the caller's text plain."""

import os
import random
import struct

import pytest

import tiercel
from test.text import jinja_oracle
from test.text.odd_text import SENTENCES
from test.text.random_templates import MARK, MESSAGES, VARIABLES, random_template

pytestmark = pytest.mark.filterwarnings("ignore:invalid escape sequence")

SEEDS = range(int(os.environ.get("TIERCEL_TEMPLATES", "1500")))


@pytest.fixture
def render(chat_tokenizer):
    def render(template, messages=MESSAGES, **variables):
        return chat_tokenizer.render_chat(messages, chat_template=template, **variables)

    return render


def test_random_templates_render_as_in_jinja2(render):
    rendered = refused = 0
    for seed in SEEDS:
        template = random_template(seed)
        expected = jinja_oracle.render(template, MESSAGES, **VARIABLES)
        try:
            found = render(template, **VARIABLES)
        except tiercel.UnsupportedError:
            refused += expected is not None
            continue
        except tiercel.InvalidArgumentError:
            found = None
        assert found == expected, (seed, template)
        rendered += found is not None
    assert rendered > 0.5 * len(SEEDS)
    assert refused < 0.02 * len(SEEDS)


def test_no_template_turns_the_caller_s_text_into_a_special_token(chat_tokenizer, render):
    mark, printed = chat_tokenizer.token_to_id(MARK), 0
    for seed in SEEDS:
        template = random_template(seed) + MARK
        try:
            ids = chat_tokenizer.encode_chat(MESSAGES, chat_template=template, **VARIABLES)
        except tiercel.Error:
            continue
        assert [i for i, token in enumerate(ids) if token == mark] == [len(ids) - 1], template
        printed += render(template, **VARIABLES).count(MARK) > 1
    assert printed > 0.1 * len(SEEDS)


@pytest.mark.parametrize(
    ("template", "message", "special"),
    [
        ("{{ '<|' + m.role + '|>' }}", {"role": "user"}, ["<|user|>"]),
        ("{{ '<|' + m.role + '|>' }}", {"role": "end"}, []),
        ("<|{{ m.content }}|>", {"content": "user"}, []),
        ("{{ m.content }}|>{{ eos_token }}", {"content": "<|end"}, ["</s>"]),
        ("{{ m.content|replace('x', '') }}", {"content": "<|enxd|>"}, []),
        ("{{ m.content|lower }}{{ '<|END|>'|lower }}", {"content": "<|END|>"}, ["<|end|>"]),
        ("{{ (bos_token + m.content + '<|end|> ')|trim }}", {"content": "<s>"}, ["<s>", "<|end|>"]),
        ("{{ m.content.replace('[e]', '<|end|>') }}", {"content": "<s>[e]"}, ["<|end|>"]),
        ("{{ dict(**m) }}{{ dict(**m)|list|join }}", {"<s>": 1}, []),
        ("{{ m|tojson }}{{ m }}{{ ['<s>']|tojson }}", {"</s>": ["</s>"]}, ["<s>"]),
    ],
)
def test_special_tokens_come_only_from_the_template(chat_tokenizer, template, message, special):
    ids = chat_tokenizer.encode_chat(
        [{"role": "user", "content": ""} | message],
        chat_template="{% set m = messages[0] %}" + template,
    )
    tokens = [chat_tokenizer.id_to_token(i) for i in ids if not chat_tokenizer.decode([i])]
    assert tokens == special


@pytest.mark.parametrize(
    "template",
    [
        "",
        "a\r\nb\rc\n\n",
        r"{{ '\101\x41\u00e9\U0001F985\q\a\0' }}{{ 'a" + "\\\nb' }}",
        "{{ {'a': {'b': 1}}}}{{ [[1, 2]].0.1 }}{{ 1, 2 }}{{ () }}{{ 2 ** -1 }}{{ -2 ** 2 }}",
        "{% for a, (b, c) in [(1, 'xy')] %}{{ a }}{{ c }}{% endfor %}",
        "{% for i in range(9, 0, -4): %}{{ i }}{% endfor %}{{ range(5)[1:3]|list }}",
        "{% for i in [1, 2] %}{{ x }}{% set x = i %}{% endfor %}{{ x }}",
        "{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(30) }}",
        "{% set ns = namespace() %}{% for i in [1] %}{% macro f() %}{{ ns.n }}{% endmacro %}"
        "{% set ns.f = f %}{% endfor %}{% set ns.n = 4 %}{{ ns.f() }}",
        "{% set g = words|select %}{{ g|first }}{{ 'A' in g }}{{ g|list }}{{ g|list }}{{ not g }}",
        "{{ d.items is callable }}{{ d['keys'] is defined }}{{ t.zfill is defined }}{{ d.pop }}",
        "{% set a = t ~ 1 %}{% set b = a ~ 2 %}{% set c = a ~ 3 %}{{ a }}{{ b }}{{ c }}",
        "{% set a = [t] %}{% set b = a + [2] %}{% set c = a + [3] %}{{ a }}{{ b }}{{ c }}",
        "{{ '<' + t|tojson|safe + '\"' }}{{ {1: 2, none: true, 1.5: 1e999}|tojson }}",
        "{{ strftime_now('%Y%% %b %-m') }}",
        "{{ " + " + ".join(["t"] * 150) + " }}",
        "{% if not t %}" + "{% elif not t %}" * 400 + "{% else %}last{% endif %}",
        "{% macro f(a=b, b=1, c=b) %}{{ a, c }}{% endmacro %}{{ f(b=2) }}{{ f() }}{{ kwargs }}",
        "{{ words.copy() }}{{ d.copy() == d }}{{ d.copy() is sameas d }}{{ ().copy is defined }}",
        "{% if false %}{{ t|wordwrap }}{% endif %}",
    ],
    ids=lambda template: template[:40],
)
def test_a_corner_renders_as_in_jinja2(render, template):
    assert render(template, **VARIABLES) == jinja_oracle.render(template, MESSAGES, **VARIABLES)


@pytest.mark.parametrize(
    "expression", ["t|upper", "t|lower", "t|title", "t.split()", "t.splitlines()", "t|tojson(true)"]
)
def test_characters_of_many_scripts_are_treated_as_in_python(render, expression):
    common = (chr(c) for c in [*range(0x250), *range(0x390, 0x500), *range(0x1E00, 0x2050)])
    # Python 3.11 has Unicode 14, and this letter got its capital in 16.
    letters = " ".join(common).replace("\u019b", "")
    template = f"{{{{ {expression} }}}}"
    for text in [*SENTENCES, letters, "AΣ Σ AΣ.A AΣ' AAΣ A.Σ ﬃ"]:
        assert render(template, t=text) == jinja_oracle.render(template, [], t=text)


@pytest.mark.parametrize("method", ["find", "rfind", "count", "startswith", "endswith"])
def test_a_search_takes_a_start_and_an_end(render, method):
    template = (
        "{% for part in ['', 'é', 'éa'] %}{% for start in bounds %}{% for end in bounds %}"
        f"{{{{ 'éaéab'.{method}(part, start, end) }}}} "
        "{% endfor %}{% endfor %}{% endfor %}"
    )
    bounds = [None, -(2**63), *range(-6, 7), 2**63 - 1]
    assert render(template, bounds=bounds) == jinja_oracle.render(template, [], bounds=bounds)


def test_floats_are_written_as_in_python(render):
    rng = random.Random(0)
    floats = [*struct.unpack("500d", rng.randbytes(4000)), 0.0, -0.0, 2.0**-44, float("inf")]
    floats += [round(rng.uniform(-10, 10), i % 5) * 10.0 ** (i % 30 - 10) for i in range(500)]
    assert render("{{ x }}", x=floats) == str(floats)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("\n{{ raise_exception('Roles must ' ~ 'alternate') }}", "line 2: Roles must alternate"),
        ("{{ tool.name }}", "'tool' is undefined"),
        ("{{ 'a' + none }}", "expected a string, found none"),
        ("{{ words.append(1) }}", "'append' is undefined"),
        ("{{ t.__class__.__mro__ }}", "'__class__' is undefined"),
        ("\n\n{% if t %}", "line 3: expected endif"),
        ("{{ t t }}", "expected the end of the tag, found t"),
        ("{% break %}", "unexpected 'break'"),
        ("{{ 'a }}", "a string has no end"),
        ("{{ '\\ud800' }}", "names no character"),
        ("{{ 1 // 0 }}", "division by zero"),
        ("{{ t|trim(1, 2) }}", r"do not fit trim\(chars\?\)"),
    ],
)
def test_a_failure_says_where_and_why(render, template, words):
    with pytest.raises(tiercel.InvalidArgumentError, match=f"the chat template: .*{words}"):
        render(template, **VARIABLES)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{% include 'other' %}", "the tag 'include'"),
        ("{% for x in words recursive %}{% endfor %}", "a recursive loop"),
        ("{{ t|wordwrap }}", "the filter 'wordwrap'"),
        ("{{ t is upper }}", "the test 'upper'"),
        ("{{ t.zfill(3) }}", "the method 'zfill'"),
        ("{% macro f() %}{{ varargs }}{% endmacro %}{{ f() }}", "a macro's 'varargs'"),
        ("{{ '%5d' % 1 }}", "a format other than"),
        ("{{ 2 ** 64 }}", "an integer of more than 64 bits"),
        ("{{ d.items }}", "printing 'a method'"),
    ],
)
def test_what_is_lacking_is_refused_by_name(render, template, words):
    with pytest.raises(tiercel.UnsupportedError, match=words):
        render(template, **VARIABLES)


def _repeated(start, change, end="", turns=1000):
    loop = f"{{% for i in range({turns}) %}}{{% set ns.x = {change} %}}{{% endfor %}}"
    return f"{{% set ns = namespace(x={start}) %}}{loop}{end}"


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "steps"),
        (_repeated("1", "[ns.x, ns.x]", "{{ ns.x == ns.x }}", 100), "steps"),
        ("{{ ('a' * 500000 ~ 'b') in 'a' * 1000000 }}", "steps"),
        (_repeated("'a'", "ns.x ~ ns.x"), "bytes"),
        (_repeated("1", "[ns.x]", "{{ ns.x|tojson }}"), "deeper"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "deeper"),
        ("{{ " + "(" * 100_000 + " }}", "deeper"),
        ("{{ 1" + "|abs" * 100_000 + " }}", "deeper"),
        ("{% if 1 %}" * 100_000, "deeper"),
        ("{{ range(100001) }}", "more than 100000 items"),
        ("a" * (2**20 + 1), "more than the limit of 1048576"),
    ],
    ids=lambda text: text[:30],
)
def test_a_runaway_template_is_stopped(render, template, words):
    with pytest.raises(tiercel.InvalidArgumentError, match=words):
        render(template)


def test_a_long_chat_that_is_built_piece_by_piece_stays_within_the_limits(render):
    messages = [{"role": "user", "content": f"{i:1000}"} for i in range(8000)]
    template = (
        "{% set ns = namespace(text='', all=[]) %}{% for m in messages %}"
        "{% set ns.text = ns.text + m.content %}{% set ns.all = ns.all + [m] %}{% endfor %}"
        "{{ ns.text }}{{ ns.all|length }}"
    )
    assert render(template, messages) == "".join(m["content"] for m in messages) + "8000"


def test_a_message_without_content_differs_from_one_whose_content_is_none(render):
    messages = [{"role": "a"}, {"role": "b", "content": None}, {"role": "c", "content": ""}]
    assert render("{{ messages }}", messages) == str(messages)


def test_a_model_without_a_template_says_so(chat_tokenizer):
    with pytest.raises(tiercel.InvalidArgumentError, match="no chat template"):
        chat_tokenizer.render_chat(MESSAGES)


def test_a_damaged_template_renders_or_gets_a_clear_error(render):
    for seed in SEEDS:
        rng, template = random.Random(seed), random_template(seed)
        start, other = rng.randrange(len(template)), rng.randrange(len(template))
        template = template[:start] + template[other : other + 3] + template[start + seed % 7 :]
        expected = jinja_oracle.render(template, MESSAGES, **VARIABLES)
        try:
            found = render(template, **VARIABLES)
        except (tiercel.InvalidArgumentError, tiercel.UnsupportedError):
            continue
        assert found == expected or expected is None, (seed, template)
