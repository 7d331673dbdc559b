"""BERT-base's shape with seeded weights and a WordPiece vocabulary of made-up words, for timing."""

import functools
import json
import random
import string
from pathlib import Path

from test.zoo.tiny_chat import write_encoder

SIZES = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "vocab_size": 30522,
}
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
# No word has a digit, so a word with this ending is always two tokens.
_ENDING = "2"


@functools.cache
def _words() -> list[str]:
    draw, words = random.Random(0), dict[str, None]()
    while len(words) < SIZES["vocab_size"] - len(_SPECIAL) - 1:
        words["".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 7)))] = None
    return list(words)


def write(folder: Path) -> None:
    write_encoder(folder, sizes=SIZES)
    tokens = [*_SPECIAL, f"##{_ENDING}", *_words()]
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            **dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], True),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: index for index, token in enumerate(tokens)},
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def texts(count: int, fewest_words: int, most_words: int) -> list[str]:
    draw = random.Random(1)
    words = _words() + [word.capitalize() + _ENDING for word in _words()[::8]]
    lengths = (draw.randint(fewest_words, most_words) for _ in range(count))
    return [" ".join(draw.choices(words, k=length)) for length in lengths]


def count_tokens(text: str) -> int:
    return len(text.split()) + text.count(_ENDING) + 2
