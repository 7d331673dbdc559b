"""Each part of a tokenizer.json does what it does in `tokenizers`."""

import json

import pytest

from test.text.agreement import check_file
from test.text.recipes import RECIPES


@pytest.mark.parametrize("name", RECIPES)
def test_ids_and_text_are_those_of_tokenizers(name, tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(RECIPES[name]))
    check_file(tmp_path / "tokenizer.json", tmp_path, 300)
