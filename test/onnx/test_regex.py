"""The operators that search strings, beside ONNX Runtime and its RE2."""

import random

import numpy as np
import pytest

import tiercel

TEXTS = [
    "The red fox, and 2 owls!",
    "",
    "Über_den Wäldern: 隼 𝄞é",
    "a\nb  c.",
    "ABBA abab-K \u017f",
]
ATOMS = [
    *"abB é隼.^$",
    *(r"\w", r"\W", r"\d", r"\s", r"\S", r"\b", r"\B", r"\.", r"\n", r"\x61", r"\x{96bc}"),
    *("[a-e]", "[^a-z ]", "[]a-]", "[[:punct:]]", r"[\dà-𝄞]", "(?i:[bk-sü])", "(?s:.)", "a{,"),
]


def tokenize(models, texts=TEXTS, **attributes):
    defaults = {"mark": 0, "mincharnum": 1, "pad_value": "#"}
    models.check("com.microsoft.Tokenizer", [np.array(texts, object)], **defaults | attributes)


def random_pattern(draw, depth=2):
    def piece():
        atom = f"({random_pattern(draw, depth - 1)})" if depth and draw.random() < 0.3 else None
        return (atom or draw.choice(ATOMS)) + draw.choice(
            ["", "", "", "+", "*", "?", "{1,2}", "+?"]
        )

    options = range(draw.choice([1, 1, 2]))
    return "|".join("".join(piece() for _ in range(draw.randint(1, 3))) for _ in options)


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize("least", [1, 3])
@pytest.mark.parametrize(
    "how",
    [
        {"tokenexp": r"\b\w\w+\b"},
        {"tokenexp": r"\pL+|\p{Nd}|[\P{Ll}]{2}"},
        {"tokenexp": "a|ab|aba"},
        {"tokenexp": "nothing"},
        {"separators": [" ", "[.,:]", "n+"]},
    ],
)
def test_a_tokenizer(models, how, least, mark):
    tokenize(models, mark=mark, mincharnum=least, **how)


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize("how", [{"tokenexp": "."}, {"separators": [""]}])
def test_single_characters_of_a_matrix(models, how, mark):
    tokenize(models, [TEXTS[:2], TEXTS[2:4]], mark=mark, **how)


@pytest.mark.parametrize("seed", range(4))
def test_random_patterns(models, seed):
    draw = random.Random(seed)
    words = np.array(["", "ab", "é", "隼", "B", "a\nb", "2", "abab", "\u017f", "ü"], object)
    for _ in range(30):
        pattern = random_pattern(draw)
        models.check("RegexFullMatch", [words], pattern=pattern)
        tokenize(models, tokenexp=pattern, mincharnum=draw.choice([1, 2]))
        tokenize(models, separators=[f"[ _]({pattern})"])


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("(a", r"expected '\)' at byte 2"),
        ("a)", r"expected '\(' before"),
        ("[a", "a character"),
        ("[z-a]", "a rising range"),
        ("+", "something to repeat"),
        ("a{1001}", "at most 1000"),
        (r"(a)\1", "a known escape"),
        ("(?=a)", "the flag"),
        (r"\p{Greek}", "a general category"),
        ("(" * 200, "fewer nested groups"),
        ("[ab]*a[ab]{30}", "too large an automaton"),
        ("(((){999}){999}){999}", "too large an automaton"),
    ],
)
def test_a_pattern_that_cannot_be_used_is_explained(models, pattern, words):
    model, _ = models.node("RegexFullMatch", [np.array(TEXTS, object)], pattern=pattern)
    with pytest.raises(tiercel.UnsupportedError, match=words):
        models.load(model)
