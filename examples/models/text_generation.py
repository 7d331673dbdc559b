"""Continues, answers and translates text."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from examples.models.decoding import decode, decode_merged, empty_cache
from examples.models.job import Answer, Job
from test.zoo.engines import Engine
from test.zoo.hub_exports import optimum_export
from test.zoo.inputs import Arrays


def continuing(export: Path, text: str, cache: Arrays, end: str) -> Job:
    tokenizer = Tokenizer.from_file(str(export / "tokenizer.json"))
    prompt = tokenizer.encode(text).ids

    def others(cached: int, total: int) -> Arrays:
        return {
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(cached, total)[None],
        }

    def run(decoder: Engine) -> Answer:
        ids, logits = decode(decoder, prompt, cache, others, tokenizer.token_to_id(end), limit=16)
        return Answer(tokenizer.decode(ids), {"logits": logits})

    return Job([export / "model.onnx"], run)


def distilgpt2(folder: Path) -> Job:
    export = optimum_export("distilbert/distilgpt2", "text-generation-with-past", folder)
    return continuing(export, "The President of the", empty_cache(6, 12), "<|endoftext|>")


def smollm2(folder: Path) -> Job:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    export = optimum_export(name, "text-generation-with-past", folder)
    chat = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    return continuing(export, chat, empty_cache(30, 3), "<|im_end|>")


def t5(folder: Path) -> Job:
    export = optimum_export("google-t5/t5-small", "text2text-generation-with-past", folder)
    tokenizer = Tokenizer.from_file(str(export / "tokenizer.json"))
    task = "translate English to German: The falcon is the fastest bird in the world."
    source = np.array([tokenizer.encode(task).ids])
    start, end = tokenizer.token_to_id("<pad>"), tokenizer.token_to_id("</s>")

    def run(encoder: Engine, decoder: Engine) -> Answer:
        mask = np.ones_like(source)
        states = encoder({"input_ids": source, "attention_mask": mask})["last_hidden_state"]
        encoded = {"encoder_hidden_states": states, "encoder_attention_mask": mask}
        ids, logits = decode_merged(decoder, [start], (6, 8), encoded, end)
        return Answer(tokenizer.decode(ids), {"states": states, "logits": logits})

    return Job([export / "encoder_model.onnx", export / "decoder_model_merged.onnx"], run)
