"""Writes down a spoken sentence."""

import json
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from examples.models.decoding import decode_merged
from examples.models.job import Answer, Job
from examples.models.text_to_speech import recording
from test.zoo.engines import Engine
from test.zoo.hub_exports import optimum_export
from test.zoo.published import from_hub

# The published ONNX files of openai/whisper-tiny.
WHISPER = "Xenova/whisper-tiny"


def whisper(folder: Path) -> Job:
    from transformers import WhisperFeatureExtractor

    heard = WhisperFeatureExtractor()(recording(folder), sampling_rate=16000)
    features = np.asarray(heard.input_features)
    tokenizer = Tokenizer.from_file(str(from_hub(WHISPER, "tokenizer.json")))
    marks = ["startoftranscript", "en", "transcribe", "notimestamps", "endoftext"]
    *prompt, end = (tokenizer.token_to_id(f"<|{mark}|>") for mark in marks)

    def run(encoder: Engine, decoder: Engine) -> Answer:
        states = encoder({"input_features": features})["last_hidden_state"]
        ids, logits = decode_merged(decoder, prompt, (4, 6), {"encoder_hidden_states": states}, end)
        return Answer(tokenizer.decode(ids).strip(), {"states": states, "logits": logits})

    names = ["onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx"]
    return Job([from_hub(WHISPER, name) for name in names], run)


def wav2vec2(folder: Path) -> Job:
    export = optimum_export("facebook/wav2vec2-base-960h", "automatic-speech-recognition", folder)
    vocabulary = json.loads((export / "vocab.json").read_text())
    letters = {number: letter for letter, number in vocabulary.items()}
    letters |= {vocabulary["<pad>"]: "", vocabulary["|"]: " "}
    sound = recording(folder)
    inputs = {"input_values": ((sound - sound.mean()) / sound.std())[None]}

    def run(model: Engine) -> Answer:
        outputs = model(inputs)
        best = outputs["logits"][0].argmax(1)
        text = "".join(letters[i] for i in best[np.diff(best, prepend=0) != 0])
        return Answer(text.strip(), outputs)

    return Job([export / "model.onnx"], run)
