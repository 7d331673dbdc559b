"""Generator, Embedder and Reranker on CUDA, with tiny models."""

import random

import numpy as np
import pytest

import tiercel
from test.zoo.llama_folder import TINY
from test.zoo.tiny_chat import TinyChat, write_decoder, write_encoder

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not tiercel.backend.supports_device("CUDA"), reason="needs a CUDA GPU"),
]

TEXTS = ["a", "The falcon dives.", "Héllo 🦅" * 9, "x" * 400]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return TinyChat(tmp_path_factory.mktemp("chat"))


@pytest.mark.parametrize("drafts", [False, True])
def test_a_crowd_of_requests_gets_the_models_greedy_replies(tiny, drafts):
    generator = tiercel.Generator(
        tiny.folder, device="cuda", drafts=drafts, step_tokens=200, cache_tokens=2048
    )
    draw = random.Random(0)
    shared = list(draw.randbytes(140))
    prompts = [
        shared[: draw.choice([0, 140])] + list(draw.randbytes(draw.randint(1, 200)))
        for _ in range(24)
    ]
    streams = [
        generator.stream(prompt, max_tokens=draw.randint(1, 100), temperature=0)
        for prompt in prompts
    ]
    for prompt, stream in zip(prompts, streams, strict=True):
        list(stream)
        assert stream.reply.finish_reason == "length"
        assert tiny.is_greedy(prompt, stream.reply.tokens)


SAMPLINGS = [
    {"temperature": 0},
    {"temperature": 0.7},
    {"temperature": 0, "repetition_penalty": 1.3},
    {"temperature": 0.9, "top_k": 20, "top_p": 0.8, "presence_penalty": 0.5},
    {"temperature": 0.2, "top_p": 0.7},
    {"temperature": 1.5, "top_p": 0.9},  # More tokens than a summary has.
    {"temperature": 0.5, "min_p": 0.2},
    {"temperature": 0.7, "logit_bias": {5: 4}},
]


@pytest.mark.parametrize("vocabulary", [300, 6400])
@pytest.mark.parametrize("drafts", [False, True])
def test_the_gpu_chooses_the_tokens_that_the_host_does(tmp_path, vocabulary, drafts):
    write_decoder(tmp_path, TINY | {"vocab_size": vocabulary})
    generator = tiercel.Generator(tmp_path, device="cuda", drafts=drafts)

    def replies(samplings, **more):
        streams = [
            generator.stream([7, 8, 9, seed] * 14, max_tokens=20, seed=seed, **options, **more)
            for seed, options in enumerate(samplings)
        ]
        for stream in streams:
            list(stream)
        return [stream.reply.tokens for stream in streams]

    for samplings in [SAMPLINGS, *([each] * count for each in SAMPLINGS for count in [1, 3])]:
        # Log-probabilities bring whole rows to the host.
        assert replies(samplings) == replies(samplings, logprobs=0), samplings


def test_many_batches_of_texts_keep_their_order_and_their_first_error(tmp_path):
    write_encoder(tmp_path)
    draw = random.Random(0)
    texts = ["".join(draw.choices("falcon ", k=draw.randint(1, 90))) for _ in range(300)]
    embedder = tiercel.Embedder(tmp_path, device="cuda", batch_tokens=256)
    vectors, expected = embedder.embed(texts), tiercel.Embedder(tmp_path).embed(texts)
    np.testing.assert_allclose(vectors, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
    np.testing.assert_array_equal(embedder.embed(texts), vectors)
    texts[120] = texts[130] = ""
    with pytest.raises(tiercel.InvalidArgumentError, match="text 120"):
        embedder.embed(texts)


def test_log_probabilities_in_fp16_are_the_models(tiny):
    generator = tiercel.Generator(tiny.folder, device="cuda", precision="fp16")
    prompt = list(b"The falcon dives. " * 9)
    reply = generator.generate(prompt, max_tokens=40, seed=0, logprobs=0, prompt_logprobs=True)
    rows = tiny.logprobs(prompt + reply.tokens)[:-1]
    expected = rows[np.arange(len(rows)), prompt[1:] + reply.tokens]
    # The logits reach 16, and several layers round them to 11 bits.
    np.testing.assert_allclose(reply.prompt_logprobs + reply.logprobs, expected, atol=0.08)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("fp16", 0.02)])
def test_encoders_agree_with_the_cpu(tmp_path, precision, tolerance):
    write_encoder(tmp_path / "embeds")
    write_encoder(tmp_path / "reranks", reranks=True)

    def results(**options):
        vectors = tiercel.Embedder(tmp_path / "embeds", **options).embed(TEXTS)
        return vectors, tiercel.Reranker(tmp_path / "reranks", **options).score("falcon", TEXTS)

    for found, expected in zip(results(device="cuda", precision=precision), results(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())
