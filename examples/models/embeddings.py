"""Finds the passage that answers a question, with the smaller files of MiniLM."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from examples.models.job import Answer, Job
from test.zoo import lowered
from test.zoo.catalog import PUBLISHED_MINILM
from test.zoo.engines import Engine
from test.zoo.published import from_hub, kept

MINILM = PUBLISHED_MINILM[0]
QUESTION = "Which bird flies fastest?"
PASSAGES = [
    "The shop is closed today, and opens again at nine on Monday morning.",
    "A falcon stoops on its prey at great speed, folding its wings as it falls.",
    "Simmer the lentils for twenty minutes, then stir in the onions and some lemon juice.",
    "The last train to the coast leaves the central station shortly before midnight.",
]


def searching(path: Path) -> Job:
    tokenizer = Tokenizer.from_file(str(from_hub(MINILM, "tokenizer.json")))
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch([QUESTION, *PASSAGES])
    ids = np.array([row.ids for row in rows])
    mask = np.array([row.attention_mask for row in rows])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    def run(model: Engine) -> Answer:
        states = model(inputs)["last_hidden_state"] * mask[..., None]
        vectors = states.sum(1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return Answer(PASSAGES[(vectors[1:] @ vectors[0]).argmax()], {"states": states})

    return Job([path], run, originals=[from_hub(*PUBLISHED_MINILM)])


def minilm_int8(folder: Path) -> Job:
    return searching(from_hub(MINILM, "onnx/model_quantized.onnx"))


def minilm_fp16(folder: Path) -> Job:
    source = from_hub(*PUBLISHED_MINILM)
    return searching(kept(folder / "minilm_fp16.onnx", lambda to: lowered.write_fp16(source, to)))


def minilm_int4(folder: Path) -> Job:
    source = from_hub(*PUBLISHED_MINILM)
    path = kept(folder / "minilm_int4.onnx", lambda to: lowered.write_four_bit(source, to))
    return searching(path)
