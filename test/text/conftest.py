import json

import pytest

import tiercel
from test.text import recipes
from test.text.jinja_oracle import SPECIAL_TOKENS
from test.text.random_templates import MARK


@pytest.fixture(scope="session")
def chat_tokenizer(tmp_path_factory):
    """It has no template. Its special tokens are "<s>", "</s>", "<|user|>", "<|end|>" and MARK."""
    folder = tmp_path_factory.mktemp("chat_tokenizer")
    extra = tuple(recipes.added(token, special=True) for token in ["<|user|>", "<|end|>", MARK])
    (folder / "tokenizer.json").write_text(json.dumps(recipes.bytes_after(extra=extra)))
    (folder / "tokenizer_config.json").write_text(json.dumps(SPECIAL_TOKENS))
    return tiercel.Tokenizer(folder)
