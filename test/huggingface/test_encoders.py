"""Embedder and Reranker on tiny models. test/models holds them to sentence-transformers."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import tiercel
from test.text.recipes import RECIPES
from test.zoo.packed import encode
from test.zoo.tiny_chat import CONTEXT, ENCODER_SIZES, HIDDEN, VOCABULARY, write_encoder

TABLE = np.random.default_rng(0).normal(size=(VOCABULARY, HIDDEN)).astype(np.float32)
# Each token's row is its entry of the table, plus a tenth of the number of real tokens.
EXPORT = """
<ir_version: 10, opset_import: ["": 18]>
encoder (TYPE[n, t] input_ids, TYPE[n, t] attention_mask) => (float[n, t, 64] last_hidden_state) {
    tenth = Constant<value = float {0.1}>()
    one = Constant<value = int64[1] {1}>()
    mask = Cast<to = 1>(attention_mask)
    count = ReduceSum(mask, one)
    shift = Mul(count, tenth)
    column = Unsqueeze(shift, one)
    rows = Gather(table, input_ids)
    last_hidden_state = Add(rows, column)
}"""


def random_texts(count):
    rng = random.Random(count)
    return ["".join(rng.choices("abc é", k=rng.choice([1, 3, 9, 40, 150]))) for _ in range(count)]


def write(folder, name, contents):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(contents))


def add_modules(folder, *names, **pooling):
    modules = [{"type": f"sentence_transformers.models.{name}", "path": name} for name in names]
    write(folder, "modules.json", modules)
    write(folder, "Pooling/config.json", pooling)


@pytest.fixture
def folder(tmp_path):
    write_encoder(tmp_path)
    return tmp_path


def alone(model, ids, types=None):
    return encode(model, [list(ids)], [types or [0] * len(ids)])


@pytest.mark.parametrize("batch_tokens", [None, 1, 70])
def test_a_vector_does_not_depend_on_the_other_texts(folder, batch_tokens):
    embedder, texts = tiercel.Embedder(folder, batch_tokens=batch_tokens), random_texts(75)
    expected = [alone(embedder.model, text.encode()).mean(0) for text in texts]
    np.testing.assert_allclose(embedder.embed(iter(texts)), expected, atol=1e-5)
    assert embedder.embed([]).shape == (0, HIDDEN)


@pytest.mark.parametrize("integers", ["int32", "int64"])
def test_an_export_is_padded_and_masked(folder, integers):
    model = onnx.parser.parse_model(EXPORT.replace("TYPE", integers))
    model.graph.initializer.append(onnx.numpy_helper.from_array(TABLE, "table"))
    onnx.save(model, folder / "model.onnx")
    (folder / "model.safetensors").unlink()
    texts = random_texts(900)
    expected = [TABLE[list(text.encode())].mean(0) + len(text.encode()) / 10 for text in texts]
    np.testing.assert_allclose(tiercel.Embedder(folder).embed(texts), expected, atol=1e-4)


def test_the_folder_s_pooling_prompts_and_limit_are_followed(folder):
    modes = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    add_modules(folder, "Pooling", "Normalize", pooling_mode=modes, include_prompt=False)
    write(folder, "sentence_bert_config.json", {"max_seq_length": 7, "do_lower_case": True})
    prompts = {"prompts": {"ask": "Q:"}, "default_prompt_name": "ask"}
    write(folder, "config_sentence_transformers.json", prompts)
    embedder = tiercel.Embedder(folder)
    for name, seen, skipped in [(None, b"q:a fal", 2), ("", b"a falco", 0)]:
        rows = alone(embedder.model, seen)[skipped:]
        weighted = np.average(rows, 0, np.arange(skipped, 7) + 1)
        parts = [rows[0], rows.max(0), rows.mean(0), rows.sum(0) / len(rows) ** 0.5, weighted]
        vector = np.concatenate([*parts, rows[-1]])
        found = embedder.embed(["A Falcon"], prompt_name=name)
        np.testing.assert_allclose(found[0], vector / np.linalg.norm(vector), atol=1e-6)


def test_a_long_text_is_cut(folder):
    embedder = tiercel.Embedder(folder)
    long, cut = embedder.embed(["ab" * 50_000, "ab" * (CONTEXT // 2)])
    np.testing.assert_allclose(long, cut, atol=1e-6)
    shorter = tiercel.Embedder(embedder.model, max_tokens=3)
    np.testing.assert_allclose(shorter.embed(["abcd"]), embedder.embed(["abc"]), atol=1e-6)


@pytest.mark.parametrize("name", ["bert", "t5", "qwen", "llama2", "gemma"])
def test_a_huge_text_is_cut_unless_all_of_it_must_be_read(tmp_path, name):
    write_encoder(tmp_path, sizes=ENCODER_SIZES | {"vocab_size": 4096})
    write(tmp_path, "tokenizer.json", RECIPES[name])
    embedder, sentence = tiercel.Embedder(tmp_path), "The falcon's wings were still. "
    huge, long = embedder.embed([sentence * 2**19, sentence * CONTEXT])
    np.testing.assert_allclose(huge, long, atol=1e-6)
    if name in ("bert", "t5", "qwen"):
        with pytest.raises(tiercel.InvalidArgumentError, match="more than its first 4194304 bytes"):
            embedder.embed(["a" * 2**23])


def test_each_pair_gets_its_own_score(tmp_path):
    write_encoder(tmp_path, reranks=True)
    reranker, passages = tiercel.Reranker(tmp_path, batch_tokens=200), random_texts(75)
    tokenizer = tiercel.Tokenizer(reranker.model)
    logits = [alone(reranker.model, *tokenizer.encode_pair("why", p)).item() for p in passages]
    expected = 1 / (1 + np.exp(-np.array(logits)))
    np.testing.assert_allclose(reranker.score("why", passages), expected, atol=1e-6)


def test_threads_share_one(folder):
    embedder, batches = tiercel.Embedder(folder), [random_texts(n) for n in range(1, 17)]
    with ThreadPoolExecutor(4) as pool:
        for found, texts in zip(pool.map(embedder.embed, batches), batches, strict=True):
            np.testing.assert_array_equal(found, embedder.embed(texts))


def test_a_child_can_embed_though_it_was_forked_during_a_call(folder):
    script = f"""
import os, signal, threading, time, tiercel
embedder = tiercel.Embedder({str(folder)!r}, threads=1)
expected = embedder.embed(["a"])
def work():
    while True:
        embedder.embed(["a" * 500] * 64)
threading.Thread(target=work, daemon=True).start()
for _ in range(5):
    time.sleep(0.02)
    if os.fork() == 0:
        signal.alarm(30)
        os._exit(int((embedder.embed(["a"]) != expected).any()))
    assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True, timeout=120)


def test_bad_arguments_are_refused_and_do_no_harm(folder):
    embedder = tiercel.Embedder(folder)
    before = embedder.embed(["a"])
    for words, call in {
        "expected a list, found str": lambda: embedder.embed("a"),
        r"texts\[1\]: expected a string": lambda: embedder.embed(["a", None]),
        r"texts\[0\].*surrogate": lambda: embedder.embed(["\ud800"]),
        "at least one token": lambda: embedder.embed(["a", ""]),
        "no prompt named 'title'": lambda: embedder.embed(["a"], prompt_name="title"),
        f"at most the model's {CONTEXT}": lambda: tiercel.Embedder(folder, max_tokens=CONTEXT + 1),
        "loaded already": lambda: tiercel.Embedder(embedder.model, threads=1),
        "classifier, found an embedding model": lambda: tiercel.Reranker(folder),
    }.items():
        with pytest.raises(tiercel.InvalidArgumentError, match=words):
            call()
    np.testing.assert_array_equal(embedder.embed(["a"]), before)


def test_a_pipeline_that_cannot_be_followed_is_refused(folder):
    add_modules(folder, "Pooling", "Dense")
    with pytest.raises(tiercel.UnsupportedError, match="module Dense"):
        tiercel.Embedder(folder)
