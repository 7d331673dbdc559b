"""Embedder and Reranker against sentence-transformers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from sentence_transformers import CrossEncoder, SentenceTransformer

import tiercel
from test.text.odd_text import SENTENCES

pytestmark = pytest.mark.usefixtures("hub")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = [*SENTENCES, "", " a falcon ", "A Title [SEP] its abstract", "The hawk dives. " * 150]
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


def download(name):
    return Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))


def assert_close(found, expected):
    assert found.dtype == np.float32
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5 * np.abs(expected).max())


@pytest.fixture(scope="module")
def device(pytestconfig):
    return pytestconfig.getoption("device")


@pytest.fixture(scope="module")
def minilm_vectors():
    return SentenceTransformer(str(download(MINILM)), device="cpu").encode(TEXTS, batch_size=2)


@pytest.mark.parametrize("batch_tokens", [None, 1, 100])
def test_minilm(minilm_vectors, batch_tokens, device):
    embedder = tiercel.Embedder(f"hf://{MINILM}", batch_tokens=batch_tokens, device=device)
    assert_close(embedder.embed(TEXTS), minilm_vectors)


def test_an_onnx_export_of_minilm(minilm_vectors, tmp_path, device):
    shutil.copytree(
        download(MINILM), tmp_path / "m", ignore=shutil.ignore_patterns("*.safetensors")
    )
    export = snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=["onnx/model.onnx"])
    shutil.copy(Path(export) / "onnx/model.onnx", tmp_path / "m")
    embedder = tiercel.Embedder(tmp_path / "m", device=device)
    assert "attention_mask" in [value.name for value in embedder.model.inputs]
    assert_close(embedder.embed(TEXTS), minilm_vectors)


def test_the_minilm_cross_encoder(device):
    query = "How fast does a falcon dive?"
    passages = ["A falcon dives at 300 km/h.", *TEXTS]
    oracle = CrossEncoder(str(download(RERANKER)), device="cpu")
    scores = tiercel.Reranker(f"hf://{RERANKER}", device=device).score(query, passages)
    assert_close(scores, oracle.predict([(query, text) for text in passages], batch_size=2))
    assert scores.argmax() == 0


def tiny_folder(folder, kind):
    """A seeded BERT with MiniLM's tokenizer, made to tell the cases apart."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    config = transformers.BertConfig(
        num_hidden_layers=2,
        max_position_embeddings=40,
        num_labels=1,
        initializer_range=0.3,
        **sizes,
    )
    kind(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(
        download(MINILM), do_lower_case=False
    ).save_pretrained(folder)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def pipeline(tmp_path):
    """As sentence-transformers saves it."""
    tiny_folder(tmp_path / "bare", transformers.BertModel)
    SentenceTransformer(str(tmp_path / "bare"), device="cpu").save(
        str(tmp_path / "saved"), create_model_card=False
    )
    return tmp_path / "saved"


def check(folder, device, texts=TEXTS, **options):
    expected = SentenceTransformer(str(folder), device="cpu").encode(texts, **options)
    assert_close(tiercel.Embedder(folder, device=device).embed(texts, **options), expected)


def test_a_folder_that_names_no_pipeline_takes_the_mean(pipeline, device):
    check(pipeline.parent / "bare", device)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_kind_of_pooling_with_prompts(pipeline, include_prompt, device):
    edit(pipeline / "1_Pooling/config.json", pooling_mode=MODES, include_prompt=include_prompt)
    prompts = {"query": "find this: ", "title": "a title: "}
    edit(
        pipeline / "config_sentence_transformers.json", prompts=prompts, default_prompt_name="title"
    )
    for name in [None, "query", "document"]:
        check(pipeline, device, prompt_name=name)


def test_lowercase_and_truncation_follow_the_folder(pipeline, device):
    edit(pipeline / "sentence_bert_config.json", max_seq_length=9, do_lower_case=True)
    edit(pipeline / "tokenizer_config.json", truncation_side="left")
    check(pipeline, device, SENTENCES)


def test_a_classifier_of_one_label_gives_a_probability(tmp_path, device):
    tiny_folder(tmp_path, transformers.BertForSequenceClassification)
    oracle, ours = (
        CrossEncoder(str(tmp_path), device="cpu"),
        tiercel.Reranker(tmp_path, device=device),
    )
    for query in ["a falcon", TEXTS[0]]:
        scores = ours.score(query, TEXTS)
        assert_close(scores, oracle.predict([(query, text) for text in TEXTS]))
        assert np.all((scores > 0) & (scores < 1))
