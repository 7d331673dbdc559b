"""What a Tokenizer promises beyond agreeing with `tokenizers`."""

import copy
import itertools
import json
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tiercel
from test.text import recipes
from test.text.odd_text import SENTENCES, odd_texts
from test.text.recipes import RECIPES, added, part
from test.zoo import llama_folder

DIGITS = Path(__file__).parents[2] / "examples/digits/digits.onnx"
TURNS = "{% for m in messages %}<s>{{ m.role }}: {{ m.content }}</s>{% endfor %}"


@pytest.fixture
def make(tmp_path):
    def make(tokenizer, **files):
        for name, contents in {"tokenizer": tokenizer, **files}.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(contents))
        return tiercel.Tokenizer(tmp_path)

    return make


@pytest.mark.parametrize("name", ["gpt2", "llama2"])
def test_a_stream_holds_back_only_unfinished_characters(make, name):
    tokenizer = make(RECIPES[name])
    stream = tokenizer.detokenizer()
    pieces = [stream.push(i) for i in tokenizer.encode("a🦅b", add_special_tokens=False)]
    assert [piece for piece in pieces if piece] in (["a", "🦅", "b"], ["a", "🦅b"])
    assert stream.finish() == ""
    first = tokenizer.token_to_id("<0xF0>") or tokenizer.token_to_id(recipes.LETTERS[0xF0])
    assert (stream.push(first), stream.finish()) == ("", "\ufffd")


@pytest.mark.parametrize("name", ["gpt2", "gemma"])
def test_the_bytes_of_the_tokens_are_the_text(make, name):
    tokenizer = make(RECIPES[name])
    for text in SENTENCES:
        ids = tokenizer.encode(text, add_special_tokens=False)
        assert b"".join(map(tokenizer.token_bytes, ids)) == text.encode()


def test_tokens_and_ids(make):
    tokenizer = make(RECIPES["gpt2"])
    assert (tokenizer.token_to_id("</s>"), tokenizer.id_to_token(2)) == (2, "</s>")
    assert tokenizer.token_to_id("no such token") is None
    assert [tokenizer.id_to_token(i) for i in (-1, tokenizer.vocabulary_size)] == [None, None]
    assert tokenizer.decode([-1, 2**31 - 1]) == ""


def test_threads_share_one(make):
    tokenizer = make(RECIPES["llama3"])
    texts = list(odd_texts(0, 2000))
    with ThreadPoolExecutor(12) as pool:
        found = list(pool.map(tokenizer.encode, texts))
    assert found == list(map(make(RECIPES["llama3"]).encode, texts))


@pytest.mark.parametrize("name", ["llama3", "mistral", "qwen", "bert", "t5", "added tokens"])
def test_long_runs_of_one_kind_are_encoded(make, name):
    tokenizer = make(RECIPES[name])
    for unit in ["a", " ", " \n", "7", "\u0301\u0323", "<right> "]:
        text = unit * 200_000
        ids = tokenizer.encode(text)
        assert ids[:2] == tokenizer.encode(unit * 1000)[:2]
        if name == "llama3":
            assert tokenizer.decode(ids) == text


def check_every_limit(tokenizer, text):
    """Each limit makes it look at other starts of the text, whose rest it does not see."""
    ids = tokenizer.encode(text, add_special_tokens=False)
    for limit in range(1, len(ids) + 2):
        found = tokenizer.encode(text, add_special_tokens=False, max_tokens=limit)
        assert found == ids[:limit], (limit, ascii(text))


@pytest.mark.parametrize("name", RECIPES)
def test_a_limit_gives_the_first_ids_of_the_whole_text(make, name):
    tokenizer, draw = make(RECIPES[name]), random.Random(0)
    tokens = [token["content"] for token in RECIPES[name].get("added_tokens", [])]
    pieces = list(odd_texts(0, 100, tokens))
    # These make few tokens or none, so that the last one wanted is near the end of what is read.
    sparse = [" ", "\x7f", "\u0301", "\u0323", "\U000e0100", "a", "7", "\n", " the"]
    for _ in range(50):
        parts = [draw.choice(sparse) * draw.randrange(40) + draw.choice(pieces)[:9] for _ in "abc"]
        check_every_limit(tokenizer, "".join(parts) + draw.choice(pieces) + " and so on" * 9)


@pytest.mark.parametrize(
    "step",
    [
        part("NFC"),
        part("NFKD"),
        part("Strip", strip_left=True, strip_right=True),
        part("Replace", pattern={"String": "aé a"}, content="#"),
        *(
            part("Replace", pattern={"Regex": regex}, content="#")
            for regex in [r"a\s+(?!\S)", r"\n^", r"é$", r"a(?=[^\n]*\n)", r"a\b", r"\s*\n|<s"]
        ),
    ],
    ids=str,
)
def test_the_rest_of_a_text_cannot_change_its_first_ids(make, step):
    # Dropping the x's first puts every character of the rest at the end of what is read, in turn.
    drop = part("Replace", pattern={"Regex": "x"}, content="")
    recipe = recipes.bytes_after(
        normalizer=part("Sequence", normalizers=[drop, step]),
        extra=(added("<left>", lstrip=True, normalized=True), added("aa", single_word=True)),
    )
    tokenizer, draw = make(recipe), random.Random(0)
    units = [*"aaé  \n\u0307\u0323\u1112\u1161\u11ab", "aé a", "<s>", "<left>"]
    for _ in range(30):
        text = "".join(draw.choices(units, k=8))
        for count in range(70):
            check_every_limit(tokenizer, "x" * count + text + "x" * 500)


@pytest.mark.parametrize("name", ["bert", "gpt2", "llama2", "t5"])
def test_the_longer_text_of_a_pair_gets_the_odd_place(make, name):
    tokenizer = make(RECIPES[name])
    for counts, limit in itertools.product(itertools.product([1, 90, 91, 900], repeat=2), [20, 21]):
        texts = ["wings " * counts[0], "still " * counts[1]]
        ids = [tokenizer.encode(text, add_special_tokens=False) for text in texts]
        shorter = int(len(ids[0]) > len(ids[1]))
        ids[shorter] = ids[shorter][: limit // 2 if sum(map(len, ids)) > limit else None]
        ids[1 - shorter] = ids[1 - shorter][: limit - len(ids[shorter])]
        found = tokenizer.encode_pair(*texts, add_special_tokens=False, max_tokens=limit)[0]
        assert found == ids[0] + ids[1]


def test_what_lies_far_past_the_limit_is_not_tokenized(make):
    tokenizer, text = make(splitting_at("a*+[bc]|-")), "-" * 999 + "a" * 100_000
    assert tokenizer.encode(text, max_tokens=9) == [0] * 9
    with pytest.raises(tiercel.InvalidArgumentError, match="takes too many steps"):
        tokenizer.encode(text)


def test_the_file_s_own_padding_and_truncation_are_ignored(make):
    truncation = {"max_length": 2, "strategy": "LongestFirst", "stride": 0}
    cut = make(RECIPES["gpt2"] | {"truncation": truncation, "padding": {"strategy": {"Fixed": 99}}})
    assert cut.encode(SENTENCES[0]) == make(RECIPES["gpt2"]).encode(SENTENCES[0])


def test_tokens_that_only_the_config_lists_are_added(make):
    size = make(RECIPES["gpt2"]).vocabulary_size
    listed = {str(size + 1): added("<b>"), str(size): added("<a>", special=True), "1": added("<s>")}
    tokenizer = make(RECIPES["gpt2"], tokenizer_config={"added_tokens_decoder": listed})
    assert tokenizer.encode("<a><b><s>") == [size, size + 1, 1]
    assert tokenizer.decode([size, size + 1, 1]) == "<b>"


@pytest.mark.parametrize("name", ["gpt2", "llama2", "t5", "added tokens"])
def test_no_message_becomes_a_special_token(make, name):
    tokenizer = make(RECIPES[name], tokenizer_config={"chat_template": TURNS})
    special = {tokenizer.token_to_id(token) for token in ["<s>", "</s>", "<Mask>", "<left>"]}
    for content in odd_texts(0, 200, ["<s>", "</s>", "<MASK>", "<left>", "＜s＞"]):  # noqa: RUF001
        ids = tokenizer.encode_chat([{"role": "user", "content": content}] * 2)
        assert [i for i in ids if i in special] == [1, 2, 1, 2], ascii(content)


@pytest.mark.parametrize("name", ["gpt2", "llama2", "mistral", "added tokens"])
def test_a_harmless_chat_has_the_ids_of_its_text(make, name):
    tokenizer = make(RECIPES[name], tokenizer_config={"chat_template": TURNS})
    chat = [{"role": "user", "content": text} for text in SENTENCES]
    text = "".join(f"<s>user: {text}</s>" for text in SENTENCES)
    assert tokenizer.render_chat(chat) == text
    assert tokenizer.encode_chat(chat) == tokenizer.encode(text, add_special_tokens=False)


def test_where_the_template_and_its_tokens_come_from(make, tmp_path):
    chat = [{"role": "user", "content": "hi"}]
    named = [{"name": "rag", "template": "no"}, {"name": "default", "template": "{{ bos_token }}"}]
    config = {"chat_template": named, "bos_token": {"content": "<s>"}}
    files = {"tokenizer_config": config, "special_tokens_map": {"eos_token": "</s>"}}
    assert make(RECIPES["gpt2"], **files).render_chat(chat) == "<s>"
    (tmp_path / "chat_template.jinja").write_text("{{ eos_token }}", encoding="utf-8-sig")
    assert tiercel.Tokenizer(tmp_path).render_chat(chat) == "</s>"


def test_a_chat_with_tools_takes_the_template_for_tools(make, tmp_path):
    def render(tokenizer):
        return [
            tokenizer.render_chat([], **given) for given in ({}, {"tools": None}, {"tools": []})
        ]

    named = [{"name": "tool_use", "template": "b"}, {"name": "default", "template": "a"}]
    assert render(make(RECIPES["gpt2"], tokenizer_config={"chat_template": named})) == [*"aab"]
    (tmp_path / "chat_template.jinja").write_text("c")
    assert render(tiercel.Tokenizer(tmp_path)) == [*"ccc"]
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates/tool_use.jinja").write_text("d")
    assert render(tiercel.Tokenizer(tmp_path)) == [*"ccd"]
    assert tiercel.Tokenizer(tmp_path).render_chat([], tools=[], chat_template="e") == "e"


def test_a_template_sees_every_named_token(make):
    config = {
        "chat_template": "{{ image_token }} {{ boi }} {{ eos_token }} {{ add_bos_token }}",
        "image_token": "<s>",
        "extra_special_tokens": {"boi": "<unk>"},
        "eos_token": "<s>",
        "add_bos_token": True,
    }
    files = {"tokenizer_config": config, "special_tokens_map": {"eos_token": "</s>"}}
    assert make(RECIPES["gpt2"], **files).render_chat([]) == "<s> <unk> </s> "
    # transformers reads special_tokens_map.json only beside a config from before this member.
    config["added_tokens_decoder"] = {}
    assert make(RECIPES["gpt2"], **files).render_chat([]) == "<s> <unk> <s> "


@pytest.mark.parametrize(
    ("token", "config"),
    [
        ("<end>", {"eos_token": "<end>"}),
        ("<end>", {"added_tokens_decoder": {"9": added("<end>", special=True)}}),
        ("'LL", {"eot_token": "'LL"}),
        ("'LL", {"additional_special_tokens": ["'LL", "<absent>"]}),
    ],
)
def test_a_token_that_only_the_config_calls_special_cannot_come_from_a_message(make, token, config):
    recipe = recipes.bytes_after(
        model=recipes.byte_bpe(ignore_merges=True), extra=(added("<end>"),)
    )
    size = make(recipe).vocabulary_size
    tokenizer = make(recipe, tokenizer_config=config)
    assert tokenizer.vocabulary_size == size
    chat = [{"role": "user", "content": token}]
    ids = tokenizer.encode_chat(chat, chat_template="{{ messages[0].content }}" + token)
    assert ids.index(tokenizer.token_to_id(token)) == len(ids) - 1
    assert tokenizer.decode(ids) == token


def test_a_message_cannot_lengthen_a_normalized_special_token(make):
    extra = tuple(added(token, special=True, normalized=True) for token in ["<a>", "<a>x"])
    tokenizer = make(recipes.bytes_after(extra=extra, normalizer=part("Lowercase")))
    chat = [{"role": "user", "content": "X"}]
    ids = tokenizer.encode_chat(chat, chat_template="<a>{{ messages[0].content }}")
    assert [tokenizer.id_to_token(i) for i in ids] == ["<a>", "x"]


@pytest.mark.parametrize("normalized", [False, True])
def test_a_marker_that_is_not_special_cannot_come_from_a_message(make, normalized):
    markers, words = ["<|Turn|>", "<|system|>", "<|user|>"], ["<b>", "    ", "messages"]
    extra = tuple(added(token, normalized=normalized) for token in markers + words)
    template = "{% for m in messages %}<|Turn|>{{ '<|' + m.role + '|>' + m.content }}{% endfor %}"
    tokenizer = make(recipes.bytes_after(extra=extra), tokenizer_config={"chat_template": template})
    chat = [{"role": "user", "content": "a".join(markers + words)}]
    ids = tokenizer.encode_chat(chat)
    assert tokenizer.decode(ids) == tokenizer.render_chat(chat)
    whole = [token for token in map(tokenizer.id_to_token, ids) if token in markers + words]
    assert whole == ["<|Turn|>", "<|user|>", *words]
    assert tokenizer.token_to_id("<|system|>") in tokenizer.encode("<|system|>")


def splitting_at(regex):
    split = part("Split", pattern={"Regex": regex}, behavior="Isolated", invert=False)
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    return {"version": "1.0", "added_tokens": [], "pre_tokenizer": split, "model": model}


@pytest.mark.parametrize(
    ("regex", "text"),
    [
        ("(a|aa)+[bc]", "a" * 100),
        ("(a|aa)+[bc]|-", ("a" * 25 + "-") * 200),
        ("a*+[bc]", "a" * 100_000),
        ("(?=a*[bc])a|a", "a" * 100_000),
        ("^(a+b)[ab]*?(?=a{60000}c)|a", "ab" + "a" * 59_000),
    ],
    ids=["exponential", "each word", "each place", "each match", "counted repeat"],
)
def test_a_regex_that_takes_too_long_is_stopped(make, regex, text):
    tokenizer = make(splitting_at(regex))
    with pytest.raises(tiercel.InvalidArgumentError, match="takes too many steps"):
        tokenizer.encode(text)
    assert tokenizer.encode("aab")[0] == 0


def test_a_long_list_of_words_is_not_stopped(make):
    words = "|".join(f"{chr(97 + i % 26)}{i}" for i in range(1100))
    assert len(make(splitting_at(words + "|#[^!]*!")).encode("# none of them " * 70)) == 1


@pytest.mark.parametrize(
    "regex", [r"é+", r"a\s+(?!\S)", r"\n^a", r"é$", r"(?<=a)é{3}", r"a[^a]{300}a", r"\s+(?=a)"]
)
def test_a_regex_matches_alike_wherever_a_long_text_is_cut(make, regex):
    recipe = recipes.bytes_after(normalizer=part("Replace", pattern={"Regex": regex}, content="#"))
    tokenizer, draw = make(recipe), random.Random(0)
    for _ in range(100):
        runs = [draw.choice("aé \n") * draw.choice([1, 1, 2, 3, 100, 300]) for _ in range(30)]
        text = "".join(runs) + "."
        expected = re.sub(regex, "#", text, flags=re.MULTILINE)
        assert tokenizer.decode(tokenizer.encode(text)) == expected


@pytest.mark.parametrize(
    ("printed", "content", "expected"),
    [
        ("m.content", "It is ", "It is "),
        ("m.content|trim", "It is ", "It is"),
        ("m.content", "", ""),
        ("m.content[0].text", [{"text": "It"}, {"type": "image"}], "It"),
    ],
)
def test_the_final_message_is_continued(chat_tokenizer, printed, content, expected):
    template = "{% for m in messages %}<s>{{ " + printed + " }}</s>{% endfor %}"
    options = {"chat_template": template, "continue_final_message": True}
    chat = [{"role": "assistant", "content": content}]
    assert chat_tokenizer.render_chat(chat, **options) == "<s>" + expected
    ids = chat_tokenizer.encode("<s>" + expected, add_special_tokens=False)
    assert chat_tokenizer.encode_chat(chat, **options) == ids
    with pytest.raises(tiercel.InvalidArgumentError, match="leaves that message out"):
        first = {"role": "user", "content": "CONTINUE_FINAL_MESSAGE_TAG "}
        only_first = {"chat_template": "{{ messages[0].content }}"}
        chat_tokenizer.render_chat([first, *chat], **options | only_first)
    with pytest.raises(tiercel.InvalidArgumentError, match="prints that message twice"):
        chat_tokenizer.render_chat(chat, **options | {"chat_template": 2 * template})
    for empty in [[], [{"role": "assistant"}], [{"role": "assistant", "content": [{}]}]]:
        with pytest.raises(tiercel.InvalidArgumentError, match="some text to continue"):
            chat_tokenizer.render_chat(empty, **options)


def test_a_file_with_a_byte_order_mark_and_crlf(make, tmp_path):
    path = tmp_path / "saved.json"
    path.write_text(json.dumps(RECIPES["bert"], indent=1), encoding="utf-8-sig", newline="\r\n")
    assert tiercel.Tokenizer(path).encode("wings") == make(RECIPES["bert"]).encode("wings")


@pytest.mark.parametrize("network", ["safetensors", "onnx", "quantized"])
def test_a_converted_folder_carries_its_tokenizer_and_template(make, tmp_path, network):
    expected = make(RECIPES["llama2"], tokenizer_config={"chat_template": TURNS})
    if network == "onnx":
        (tmp_path / "onnx").mkdir()
        shutil.copy(DIGITS, tmp_path / "onnx/model.onnx")
    else:
        llama_folder.write(tmp_path, llama_folder.TINY)
    target = tmp_path / "model.tier"
    if network == "quantized":
        tiercel.quantize(tmp_path, target, method="int4")
    else:
        tiercel.convert(tmp_path, target, precision="fp16")
    for file in tmp_path.glob("*.json"):
        file.unlink()
    model = tiercel.load(target, precision="fp32")
    assert not any("token" in key or "template" in key for key in model.metadata)
    chat = [{"role": "user", "content": SENTENCES[3]}]
    for source in (target, model, tiercel.load(target.read_bytes(), precision="fp32")):
        assert tiercel.Tokenizer(source).encode_chat(chat) == expected.encode_chat(chat)


def _with(path, value, name="llama3"):
    changed = holder = copy.deepcopy(RECIPES[name])
    *outer, last = path
    for key in outer:
        holder = holder[key]
    holder[last] = value
    return changed


_DAMAGED = {
    "an object as 'model'": _with(["model"], 3),
    "as the id of 'a'": _with(["model", "vocab", "a"], 10**9),
    "merge 0 needs 'zzz'": _with(["model", "merges", 0], ["zzz", "a"]),
    "two tokens as merge 1": _with(["model", "merges", 1], "a b c"),
    "its score as entry 4": _with(["model", "vocab", 4], ["a"], "t5"),
    "an id below": _with(["post_processor", "cls", 1], 10**6, "bert"),
    "one character as 'replacement'": _with(["decoder", "replacement"], "", "t5"),
    "Base64": _with(["normalizer"], part("Precompiled", precompiled_charsmap="?")),
    "precompiled rules": _with(
        ["normalizer"], part("Precompiled", precompiled_charsmap="////AA==")
    ),
    "missing closing parenthesis": recipes.split_by("(a"),
}
_UNSUPPORTED = {
    "version 1.0 or 2.0, found '3.0'": _with(["version"], "3.0"),
    "pre_tokenizer: the type 'UnicodeScripts'": _with(["pre_tokenizer"], part("UnicodeScripts")),
    "model: the type 'Other'": _with(["model", "type"], "Other"),
    "'dropout'": _with(["model", "dropout"], 0.1),
    "two tokens have the id 5": _with(["model", "vocab", "a"], 5),
    "at most 32 steps": _with(["normalizer"], part("Sequence", normalizers=[part("NFC")] * 33)),
    "'{1,3}+' in a regex": recipes.split_by(r"\d{1,3}+"),
    "'{,}' in a regex": recipes.split_by("a{,}"),
    r"'\h' in a regex": recipes.split_by(r"\h"),
    "'(?m' in a regex": recipes.split_by("(?m)."),
}


@pytest.mark.parametrize("words", _DAMAGED | _UNSUPPORTED)
def test_a_refusal_names_its_cause(make, words):
    kind = tiercel.InvalidModelError if words in _DAMAGED else tiercel.UnsupportedError
    with pytest.raises(kind) as raised:
        make((_DAMAGED | _UNSUPPORTED)[words])
    assert words in str(raised.value)


def test_a_source_without_a_tokenizer_is_refused(tmp_path):
    with pytest.raises(tiercel.InvalidArgumentError, match="the model has no tokenizer"):
        tiercel.Tokenizer(tiercel.load(DIGITS))
    with pytest.raises(tiercel.UnsupportedError, match=r"expected tokenizer\.json in the folder"):
        tiercel.Tokenizer(tmp_path)
    with pytest.raises(tiercel.FileError, match=r"absent\.json"):
        tiercel.Tokenizer(tmp_path / "absent.json")
    llama_folder.write(tmp_path, llama_folder.TINY)
    (tmp_path / "tokenizer.json").write_text(json.dumps(RECIPES["gpt2"])[:500])
    with pytest.raises(tiercel.InvalidModelError, match=r"tokenizer\.json: expected JSON"):
        tiercel.load(tmp_path)


def test_bad_arguments_are_refused(make):
    tokenizer = make(RECIPES["bert"])
    calls = {
        "text: expected a string, found bytes": lambda: tokenizer.encode(b"a"),
        "surrogates": lambda: tokenizer.encode("\ud800"),
        "room for 2 special tokens": lambda: tokenizer.encode("a", max_tokens=1),
        "integers of 32 bits": lambda: tokenizer.decode([2**31]),
        "token ids": lambda: tokenizer.decode([1.5]),
        "messages: expected a list": lambda: tokenizer.encode_chat("hi"),
        "role: expected a string": lambda: tokenizer.encode_chat([{"content": "hi"}]),
        "what JSON can hold": lambda: tokenizer.encode_chat([], tools=object()),
    }
    for words, call in calls.items():
        with pytest.raises(tiercel.InvalidArgumentError, match=words):
            call()


def test_a_tokenizer_that_multiplies_its_text_is_stopped(make):
    double = part("Replace", pattern={"String": "a"}, content="a" * 16)
    tokenizer = make(_with(["normalizer"], part("Sequence", normalizers=[double] * 16)))
    with pytest.raises(tiercel.InvalidArgumentError, match="would grow past its limit"):
        tokenizer.encode("a")


def _places(value, path=()):
    if isinstance(value, dict | list):
        keys = value if isinstance(value, dict) else range(len(value))
        for key in itertools.islice(keys, 12):
            yield (*path, key)
            yield from _places(value[key], (*path, key))


def test_any_value_in_any_place_works_or_gets_a_clear_error(make):
    rng = random.Random(0)
    values = [None, True, -1, 0, 7, 2**40, 1e300, "", "a", "▁▁", "(", [], [[]], ["a", 0], {}]
    outcomes = set()
    for name in rng.choices(sorted(RECIPES), k=400):
        changed = _with(rng.choice(list(_places(RECIPES[name]))), rng.choice(values), name)
        try:
            tokenizer = make(changed)
            tokenizer.decode(tokenizer.encode_pair(*rng.sample(SENTENCES, 2))[0])
            outcomes.add(None)
        except tiercel.Error as error:
            outcomes.add(type(error))
    assert {None, tiercel.InvalidModelError} <= outcomes
    assert outcomes.isdisjoint([tiercel.InternalError, tiercel.OutOfMemoryError])
