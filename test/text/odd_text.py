"""Seeded text that is hard to tokenize."""

import random
from collections.abc import Iterator, Sequence

# ruff: noqa: RUF001
SENTENCES = [
    "The falcon's wings weren't still; I'd say they're 1,024.5 km/h, DON'T you think?",
    "if (a->b != NULL) {\r\n\treturn x[0] << 2; // __init__\n}\n\n\n    pass",
    "Ça va? Übergrößenträger, İstanbul'da ırmak, ǅ ẞ ſ 'ſ 'S Tiếng Việt, łódź",
    "ΟΔΥΣΣΕΥΣ ὀξύς ΐ ς; Съешь ещё этих булок, їжак",
    "السَّلَامُ عَلَيْكُمْ ١٢٣ ﷺ، می‌خواهم שָׁלוֹם",
    "नमस्ते क्षत्रिय ज़ १२३ বাংলা தமிழ் ಕನ್ನಡ മലയാളം සිංහල",
    "สวัสดีครับน้ำ ພາສາລາວ ភាសាខ្មែរ မြန်မာ བོད་སྐད",
    "隼は速い。カタカナ、ｶﾞｷﾞ ＡＢＣ１２３！你好，世界 𠮷野家 ㍿ 豈",
    "한국어 \u1112\u1161\u11ab ㄱㅏ ქართული Հայերեն አማርኛ ᏣᎳᎩ 𐌰𐌱",
    "👩‍👩‍👧‍👦 👍🏽 🇫🇷🇯🇵 ❤️ 1️⃣ ½ ² Ⅻ ① ﬁ ™ … “quoted” — €5 𝕏 ∑",
    "e\u0301 a\u0323\u0307 a\u0307\u0323 Z\u0351\u036b\u0343 \u0344 \u212b \u2126 \u0301",
]
SEPARATORS = [
    *("", "", " ", " ", " ", "  ", "   ", "\n", "\r\n", "\n\n", " \n ", "\t", "\0", "\x1c", "\x7f"),
    *"\x0b\x0c\x85\xa0\xad\u1680\u180e\u2003\u200b\u200d\u2028\u202e\u3000\ufeff\ufffd\ue000",
    *("▁", "▁▁", " ▁", "Ġ", "##", "</w>", "<0x41>", "'", "'s", "'LL", ".", "...", "-", "_", "007"),
]


def odd_texts(seed: int, count: int, tokens: Sequence[str] = ()) -> Iterator[str]:
    """`tokens` turn up in them, whole and cut short."""
    yield from ["", *SENTENCES, *SEPARATORS, *tokens[:20], "a" * 300, " " * 300, "9" * 50]
    rng = random.Random(seed)

    def part() -> str:
        if tokens and rng.random() < 0.15:
            return rng.choice(tokens)[: rng.choice([None, None, None, -1])]
        sentence = rng.choice(SENTENCES)
        start = rng.randrange(len(sentence))
        return sentence[start : start + rng.choice([1, 2, 5, 20])]

    for _ in range(count):
        parts = (rng.choice(SEPARATORS) + part() for _ in range(rng.randint(1, 6)))
        yield "".join(parts) + rng.choice(SEPARATORS)
