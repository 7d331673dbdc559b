"""Generator, Embedder and Reranker on CUDA, with tiny models."""

import random

import numpy as np
import pytest

import tiercel
from test.zoo.tiny_chat import TinyChat, write_encoder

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
