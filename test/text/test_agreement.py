"""Each part of a tokenizer.json does what it does in `tokenizers`."""

import json

import pytest
import tokenizers

import tiercel
from test.text.agreement import check_file
from test.text.recipes import RECIPES, bytes_after, part


@pytest.mark.parametrize("name", RECIPES)
def test_ids_and_text_are_those_of_tokenizers(name, tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(RECIPES[name]))
    check_file(tmp_path / "tokenizer.json", tmp_path, 300)


_BERT = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": True}


@pytest.mark.parametrize(
    "normalizer",
    [part("StripAccents"), part("NFKC"), part("BertNormalizer", lowercase=False, **_BERT)],
    ids=lambda normalizer: normalizer["type"],
)
def test_each_character_is_normalized_as_in_tokenizers(normalizer, tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(bytes_after(normalizer=normalizer)))
    ours, oracle = tiercel.Tokenizer(path), tokenizers.Tokenizer.from_file(path).compile()
    for start in [*range(0, 0xD800, 256), *range(0xF800, 0x30000, 256), 0xE0000, 0xE0100]:
        text = "a".join(map(chr, range(start, start + 256)))
        assert ours.encode(text) == oracle.encode(text).ids, hex(start)
