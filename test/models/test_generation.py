"""SmolLM2-135M-Instruct, from the hub to text, against `transformers`."""

import subprocess
import sys

import pytest
import torch
import transformers

import tiercel

pytestmark = pytest.mark.usefixtures("hub")

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 32
PASSAGE = "The peregrine falcon dives at over 300 km/h, and nests on cliffs and tall buildings. "
QUESTIONS = [
    "What is the capital of France?",
    "Écris une phrase sur les faucons 🦅",
    f"Repeat this exactly: {PASSAGE}",
    f"{PASSAGE * 14}Where does it nest?",
]
CHATS = [[{"role": "user", "content": question}] for question in QUESTIONS]


@pytest.fixture(scope="module")
def expected():
    """The tokens and the text of each greedy reply."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    replies = []
    for chat in CHATS:
        inputs = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_tensors="pt"
        )
        output = model.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)
        tokens = output[0, inputs["input_ids"].shape[1] :].tolist()
        replies.append((tokens, tokenizer.decode(tokens, skip_special_tokens=True)))
    return replies


@pytest.fixture(scope="module")
def model():
    return tiercel.load(f"hf://{NAME}", precision="fp32")


@pytest.mark.parametrize("drafts", [False, True])
def test_alone(model, expected, drafts):
    generator = tiercel.Generator(model, drafts=drafts)
    replies = [generator.generate(chat, max_tokens=TOKENS, temperature=0) for chat in CHATS]
    assert [(reply.tokens, reply.text) for reply in replies] == expected


def test_among_other_requests(model, expected):
    generator = tiercel.Generator(model, step_tokens=100, cache_tokens=768)
    other = generator.stream("Once upon a time", max_tokens=TOKENS, seed=0)
    streams = [generator.stream(chat, max_tokens=TOKENS, temperature=0) for chat in CHATS * 2]
    next(other), other.close()
    assert ["".join(stream) for stream in streams] == [text for _, text in expected] * 2
    assert streams[-1].reply.cached_tokens > 0


def test_the_command(expected):
    options = ["--precision=fp32", "--temperature=0", f"--max-tokens={TOKENS}", "-p", QUESTIONS[0]]
    command = [sys.executable, "-m", "tiercel", "chat", f"hf://{NAME}", *options]
    assert subprocess.check_output(command, text=True) == expected[0][1] + "\n"
