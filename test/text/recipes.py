"""Small tokenizer.json files, with the parts that published families use and all the others."""

import collections
import functools
import itertools
import random
from typing import Any

from test.text.odd_text import SENTENCES

Json = dict[str, Any]

_HIDDEN = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
LETTERS = [chr(256 + _HIDDEN.index(b) if b in _HIDDEN else b) for b in range(256)]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
SPECIAL = ["<unk>", "<s>", "</s>"]
# Two scripts are left out, so that there are unknown characters.
_WORDS = [word for text in SENTENCES[:6] + SENTENCES[8:] for word in text.split(" ") if word]


def part(kind: str, **members: Any) -> Json:
    return {"type": kind, **members}


def _learn(words: list[list[str]], prefix: str = "") -> tuple[list[str], list[list[str]]]:
    tokens, merges = sorted({symbol for word in words for symbol in word}), []
    for _ in range(150):
        pairs = collections.Counter(pair for word in words for pair in itertools.pairwise(word))
        (left, right), _ = pairs.most_common(1)[0]
        merges.append([left, right])
        tokens.append(left + right.removeprefix(prefix))
        for word in words:
            for i in range(len(word) - 1):
                if word[i : i + 2] == [left, right]:
                    word[i : i + 2] = tokens[-1:]
    return tokens, merges


def _numbered(tokens: list[str]) -> dict[str, int]:
    return {token: i for i, token in enumerate(dict.fromkeys([*SPECIAL, *tokens]))}


@functools.cache
def byte_bpe(**options: Any) -> Json:
    words = [*(f" {word}" for word in _WORDS), *["    ", "\n\n", "'s", "007"] * 5]
    tokens, merges = _learn([[LETTERS[byte] for byte in word.encode()] for word in words])
    # No merge makes the last, so that `ignore_merges` shows.
    return part("BPE", vocab=_numbered([*LETTERS, *tokens, "'LL"]), merges=merges, **options)


@functools.cache
def bpe(prefix: str = "", suffix: str = "", **options: Any) -> Json:
    words = [[w[0], *(prefix + c for c in w[1:])] for w in [*_WORDS, *(f"▁{w}" for w in _WORDS)]]
    tokens, merges = _learn([[*word[:-1], word[-1] + suffix] for word in words], prefix)
    return part(
        "BPE",
        vocab=_numbered([*(BYTE_TOKENS if options.get("byte_fallback") else []), *tokens]),
        merges=[" ".join(merge) for merge in merges],
        unk_token="<unk>",
        continuing_subword_prefix=prefix or None,
        end_of_word_suffix=suffix or None,
        **options,
    )


@functools.cache
def word_piece() -> Json:
    tokens, _ = _learn([[w[0], *(f"##{c}" for c in w[1:])] for w in _WORDS], "##")
    letters = sorted({*"".join(_WORDS).lower()})
    return part(
        "WordPiece",
        vocab=_numbered([*tokens, *letters, *(f"##{c}" for c in letters), "n't", "'s", "do not"]),
        unk_token="<unk>",
        continuing_subword_prefix="##",
        max_input_chars_per_word=12,
    )


@functools.cache
def unigram(byte_fallback: bool = False) -> Json:
    rng = random.Random(0)
    text = "▁".join(_WORDS)
    pieces = sorted({text[i : i + n] for i in range(len(text)) for n in (1, rng.randint(2, 5))})
    tokens = [*SPECIAL, *(BYTE_TOKENS if byte_fallback else []), *pieces]
    vocabulary = [[token, -rng.uniform(2, 12)] for token in tokens]
    return part("Unigram", vocab=vocabulary, unk_id=0, byte_fallback=byte_fallback)


def added(content: str, **flags: bool) -> Json:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"content": content, **dict.fromkeys(names, False), **flags}


def tokenizer(model: Json, extra: tuple[Json, ...] = (), **parts: Any) -> Json:
    tokens = [added(token, special=True) | {"id": i} for i, token in enumerate(SPECIAL)]
    tokens += [token | {"id": len(model["vocab"]) + i} for i, token in enumerate(extra)]
    return {"version": "1.0", "added_tokens": tokens, "model": model, **parts}


def _split(regex: str, behavior: str = "Isolated", invert: bool = False) -> Json:
    return part("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


def _replace(old: str, new: str, kind: str = "String") -> Json:
    return part("Replace", pattern={kind: old}, content=new)


def _normalizers(*parts: Json) -> Json:
    return part("Sequence", normalizers=list(parts))


def _byte_level(prefix: bool = False, regex: bool = True) -> Json:
    return part("ByteLevel", add_prefix_space=prefix, trim_offsets=True, use_regex=regex)


def bytes_after(*splits: Json, model: Json | None = None, **parts: Any) -> Json:
    steps = part("Sequence", pretokenizers=[*splits, _byte_level(regex=False)])
    return tokenizer(model or byte_bpe(), pre_tokenizer=steps, decoder=_byte_level(), **parts)


def split_by(regex: str) -> Json:
    return bytes_after(_split(regex))


def _metaspace(scheme: str, split: bool = True) -> Json:
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def _template(single: str, pair: str) -> Json:
    def pieces(text: str) -> list[Json]:
        items = [(piece[:-2], int(piece[-1])) for piece in text.split()]
        return [
            {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": type_id}}
            for name, type_id in items
        ]

    ids = {token: {"id": token, "ids": [i], "tokens": [token]} for i, token in enumerate(SPECIAL)}
    return part("TemplateProcessing", single=pieces(single), pair=pieces(pair), special_tokens=ids)


_START = _template("<s>:0 A:0", "<s>:0 A:0 <s>:1 B:1")
_MARKERS = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
_SPACES_BACK = [_replace("▁", " "), part("ByteFallback"), part("Fuse")]
_LLAMA_DECODER = part(
    "Sequence", decoders=[*_SPACES_BACK, part("Strip", content=" ", start=1, stop=0)]
)
_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_CASED = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
_BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
_FLAGGED = (
    added("<left>", lstrip=True, special=True),
    added("<right>", rstrip=True, special=True),
    added("<both>", lstrip=True, rstrip=True),
    added("wing", single_word=True),
    added("Falcon", normalized=True),
    added("<Mask>", normalized=True, special=True),
    added("<both>>"),
    added("é 隼"),
)


def _bert(**options: Any) -> Json:
    flags = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, **options}
    return tokenizer(
        word_piece(),
        normalizer=part("BertNormalizer", **flags),
        pre_tokenizer=part("BertPreTokenizer"),
        post_processor=part("BertProcessing", **_MARKERS),
        decoder=part("WordPiece", prefix="##", cleanup=options["lowercase"]),
    )


def _families() -> dict[str, Json]:
    fallback = bpe(byte_fallback=True, fuse_unk=True)
    return {
        "gpt2": tokenizer(byte_bpe(), pre_tokenizer=_byte_level(), decoder=_byte_level()),
        "roberta": tokenizer(
            byte_bpe(),
            pre_tokenizer=_byte_level(prefix=True),
            post_processor=part(
                "RobertaProcessing", trim_offsets=True, add_prefix_space=True, **_MARKERS
            ),
            decoder=_byte_level(),
        ),
        "llama2": tokenizer(
            fallback,
            normalizer=_normalizers(part("Prepend", prepend="▁"), _replace(" ", "▁")),
            post_processor=_START,
            decoder=_LLAMA_DECODER,
        ),
        "llama3": bytes_after(
            _split(_CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}" + _REST),
            model=byte_bpe(ignore_merges=True),
            post_processor=part("Sequence", processors=[_byte_level(), _START]),
        ),
        "mistral": tokenizer(
            fallback, pre_tokenizer=_metaspace("first", split=False), decoder=_LLAMA_DECODER
        ),
        "qwen": bytes_after(
            _split(_CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}" + _REST),
            normalizer=part("NFC"),
        ),
        "gemma": tokenizer(
            fallback,
            normalizer=_replace(" ", "▁"),
            pre_tokenizer=part(
                "Split", pattern={"String": " "}, behavior="MergedWithPrevious", invert=False
            ),
            post_processor=_START,
            decoder=part("Sequence", decoders=_SPACES_BACK),
        ),
        "cased words": split_by(_CASED + _CONTRACTIONS + r"?|\p{N}{1,3}" + _REST),
        "bert": _bert(lowercase=True),
        "cased bert": _bert(lowercase=False),
        "bert with accents": _bert(lowercase=True, strip_accents=False, clean_text=False),
        "t5": tokenizer(
            unigram(),
            normalizer=_normalizers(part("Nmt"), part("NFKC"), _replace(" {2,}", " ", "Regex")),
            pre_tokenizer=part(
                "Sequence", pretokenizers=[part("WhitespaceSplit"), _metaspace("always")]
            ),
            post_processor=_template("A:0 </s>:0", "A:0 </s>:0 B:0 </s>:0"),
            decoder=_metaspace("always"),
        ),
    }


def _models() -> dict[str, Json]:
    words = part("Whitespace")
    ctc = part("CTC", pad_token="a", word_delimiter_token="e", cleanup=True)
    return {
        "unigram with bytes": tokenizer(
            unigram(True), pre_tokenizer=_metaspace("never"), decoder=_LLAMA_DECODER
        ),
        "word suffix": tokenizer(
            bpe(suffix="</w>"), pre_tokenizer=words, decoder=part("BPEDecoder", suffix="</w>")
        ),
        "word prefix": tokenizer(bpe(prefix="##", fuse_unk=True), pre_tokenizer=words),
        "word level": tokenizer(
            part("WordLevel", vocab=_numbered(_WORDS), unk_token="<unk>"), pre_tokenizer=words
        ),
        "ctc": tokenizer(bpe(), decoder=ctc),
        "added tokens": tokenizer(
            bpe(), _FLAGGED, normalizer=part("Lowercase"), pre_tokenizer=_metaspace("first")
        ),
        "normalized markers": _families()["llama2"]
        | {"added_tokens": [added("<s>", special=True, normalized=True) | {"id": 1}]},
        "bytes with no decoder": tokenizer(byte_bpe(), pre_tokenizer=_byte_level()),
        "added bytes": bytes_after(extra=_FLAGGED),
    }


def _steps() -> dict[str, Json]:
    normalizers = {kind: part(kind) for kind in ["NFD", "NFKD", "NFKC", "Lowercase", "Nmt"]}
    normalizers["StripAccents"] = _normalizers(part("NFD"), part("StripAccents"))
    normalizers["Strip"] = part("Strip", strip_left=True, strip_right=True)
    normalizers["Replace"] = _replace(r"\s+$|^\d", "_", "Regex")
    splits = {f"Split {b}": _split(r"\s|\p{P}", b) for b in _BEHAVIORS}
    splits |= {f"inverse {b}": _split(r"\p{L}+", b, invert=True) for b in _BEHAVIORS}
    splits |= {f"Punctuation {b}": part("Punctuation", behavior=b) for b in _BEHAVIORS}
    splits |= {f"Digits {x}": part("Digits", individual_digits=x) for x in (False, True)}
    splits["CharDelimiterSplit"] = part("CharDelimiterSplit", delimiter="e")
    splits["FixedLength"] = part("FixedLength", length=3)
    # What matches is dropped, so that every difference shows.
    regexes = [r"\w+", r"[^(\s|[.,!?…。])]+", r"\p{Han}|\p{Cyrillic}", r"[\p{L}&&[^a-z]]", r"\b."]
    regexes += [r"[\u3040-\u30ff\x20|~-]", r"^.|.$", r"(?<=\d)\D|\P{Letter}{2}", r"(?i)[s-t]"]
    regexes += [r"[\w-]", r"[^\W\d]\W"]
    splits |= {regex: _split(regex, "Removed") for regex in regexes}
    return {name: bytes_after(normalizer=step) for name, step in normalizers.items()} | {
        name: bytes_after(step) for name, step in splits.items()
    }


def _second_version() -> dict[str, Json]:
    """What no file of the first version is saved as."""
    regex = {"pattern": r"^.|.$|\d{1,2}+\d|\w\b", "syntax": "fancy_regex"}
    split = part("Split", pattern={"Regex": regex}, behavior="Removed")
    made = {"Rust's regexes": tokenizer(byte_bpe(byte_level=True), pre_tokenizer=split)}
    for scheme in ["first", "never"]:
        spaces = part("Metaspace", replacement="▁", prepend=scheme, whitespace_match="any_unicode")
        made[f"any space, {scheme}"] = tokenizer(unigram(), piece_normalizer=spaces)
    return {name: recipe | {"version": "2.0"} for name, recipe in made.items()}


RECIPES = _families() | _models() | _steps() | _second_version()
