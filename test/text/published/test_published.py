"""Published tokenizers, which are downloaded."""

from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

import tiercel
from test.text.agreement import check_file

REPOSITORIES = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "openai/whisper-tiny",
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-mpnet-base-v2",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]


@pytest.mark.parametrize("repository", REPOSITORIES)
def test_ids_and_text_are_those_of_tokenizers(repository, tmp_path):
    check_file(Path(hf_hub_download(repository, "tokenizer.json")), tmp_path, 3000)


def test_a_repository_is_a_source():
    tokenizer = tiercel.Tokenizer("hf://google-bert/bert-base-uncased")
    assert tokenizer.encode("Hello, world!") == [101, 7592, 1010, 2088, 999, 102]
