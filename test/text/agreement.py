"""Holds a Tokenizer to `tokenizers`."""

import itertools
import random
from pathlib import Path

import tokenizers

import tiercel
from test.text.odd_text import odd_texts


def check_file(path: Path, scratch: Path, count: int) -> None:
    """Checks the file as it is, and as the newest `tokenizers` saves it."""
    spec = tokenizers.Tokenizer.from_file(path)
    spec.save(scratch / "saved.json")
    spec.padding = spec.truncation = None
    oracle = spec.compile()
    added = [token.content for token in oracle.added_tokens.values()]
    for seed, file in enumerate([path, scratch / "saved.json"]):
        ours = tiercel.Tokenizer(file)
        assert ours.vocabulary_size == max(oracle.get_vocab().values()) + 1
        texts = list(odd_texts(seed, count, added))
        _check_texts(ours, oracle, texts, isinstance(spec.model, tokenizers.models.Unigram))
        _check_pairs(ours, oracle, texts[::5])
        _check_decoding(ours, oracle, texts[::3], seed)


def _check_texts(ours, oracle, texts, is_unigram):
    special = {i for i, token in oracle.added_tokens.items() if token.special}
    for text in texts:
        assert ours.encode(text) == oracle.encode(text).ids, ascii(text)
        plain = oracle.encode(text, add_special_tokens=False, encode_special_tokens=True).ids
        found = ours.encode(text, add_special_tokens=False, plain_text=True)
        # Its model may still spell a special token, which ours never does. Unigram's "<unk>" can
        # then vanish into the bytes of an unknown neighbour.
        if special.isdisjoint(plain) and not (is_unigram and "<unk>" in text):
            assert found == plain, ascii(text)
        assert all("unk" in oracle.id_to_token(i).lower() for i in special & {*found}), ascii(text)


def _check_pairs(ours, oracle, texts):
    for i, pair in enumerate(itertools.pairwise(texts)):
        limit = None if i % 3 == 0 else 8 + i % 23
        options = {"add_special_tokens": i % 4 != 0}
        truncation = limit and tokenizers.Truncation(limit)
        both = oracle.encode(pair, truncation=truncation, **options)
        found = ours.encode_pair(*pair, max_tokens=limit, **options)
        assert found == (both.ids, both.type_ids), ascii((pair, limit))
        first = oracle.encode(pair[0], truncation=truncation, **options)
        assert ours.encode(pair[0], max_tokens=limit, **options) == first.ids, ascii(pair[0])


def _check_decoding(ours, oracle, texts, seed):
    rng = random.Random(seed)
    streams = {keep: ours.detokenizer(keep_special_tokens=keep) for keep in (False, True)}
    for text in texts:
        whole = oracle.encode(text).ids
        damaged = [i for i in whole if rng.random() < 0.7]
        drawn = [rng.randrange(ours.vocabulary_size + 1) for _ in range(6)]
        for ids, keep in itertools.product([whole, damaged, drawn], streams):
            expected = oracle.decode(ids, skip_special_tokens=not keep)
            assert ours.decode(ids, keep_special_tokens=keep) == expected, (ids, keep)
            assert "".join(map(streams[keep].push, ids)) + streams[keep].finish() == expected
