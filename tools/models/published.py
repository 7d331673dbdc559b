"""Fetches the ONNX files that others publish, and makes real inputs for them."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.models.engines import Engine, open_onnx_runtime
from tools.models.inputs import Arrays

# Their makers ship these models inside Python packages.
_PACKAGES = {"magika": "1.0.3", "rapidocr": "3.10.0", "silero_vad": "6.3", "skl2onnx": "1.20.0"}
MINILM = "Xenova/all-MiniLM-L6-v2"
WHISPER = "Xenova/whisper-tiny"
PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
PIPER_RATE = 22050
# "Hello world, this is a test."
PHONEMES = "həlˈoʊ wˈɜːld, ðɪs ɪz ɐ tˈɛst."  # noqa: RUF001


def from_hub(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def from_package(folder: Path, package: str) -> Path:
    """Unpacks the package, without what it depends on, under `folder`. Gives its own folder."""
    target = folder / f"{package}-{_PACKAGES[package]}"
    if not target.exists():
        options = ["--quiet", "--no-deps", "--no-compile", "--target", str(target)]
        requirement = f"{package}=={_PACKAGES[package]}"
        subprocess.run([sys.executable, "-m", "pip", "install", *options, requirement], check=True)
    return target / package


def sentences() -> Arrays:
    """A padded batch for MiniLM."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(from_hub(MINILM, "tokenizer.json")))
    tokenizer.enable_padding()
    texts = ["A falcon stoops on its prey at great speed.", "The shop is closed today."]
    rows = tokenizer.encode_batch(texts)
    ids = np.array([row.ids for row in rows])
    mask = np.array([row.attention_mask for row in rows])
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def piper_inputs() -> Arrays:
    """With both kinds of noise at zero."""
    settings = json.loads(from_hub(PIPER[0], PIPER[1] + ".json").read_text())
    ids = [settings["phoneme_id_map"][symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    return {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def printed(text: str, height: int, width: int) -> NDArray[Any]:
    """A picture of a line of text, as the OCR models take it."""
    from PIL import Image, ImageDraw, ImageFont

    picture = Image.new("RGB", (width, height), "white")
    font = ImageFont.load_default(32)
    ImageDraw.Draw(picture).text((8, height // 2), text, "black", font, anchor="lm")
    return np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 127.5 - 1


def speech() -> NDArray[Any]:
    """PHONEMES, spoken by Piper in ONNX Runtime after half a second of silence, at 16 kHz."""
    sound = open_onnx_runtime(from_hub(*PIPER), 1)(piper_inputs())["output"].ravel()
    times = np.arange(0, sound.size, PIPER_RATE / 16000)
    return np.pad(np.interp(times, np.arange(sound.size), sound), (8000, 0)).astype(np.float32)


def whisper_features(sound: NDArray[Any]) -> NDArray[Any]:
    from transformers import WhisperFeatureExtractor

    return np.asarray(WhisperFeatureExtractor()(sound, sampling_rate=16000).input_features)


def transcribe(decoder: Engine, encoded: NDArray[Any]) -> tuple[str, NDArray[Any]]:
    """Greedy decoding with Whisper's merged decoder. Gives the text and every step's logits."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(from_hub(WHISPER, "tokenizer.json")))
    prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    ids = [tokenizer.token_to_id(token) for token in prompt]
    cache = {
        f"past_key_values.{layer}.{side}.{part}": np.zeros((1, 6, 0, 64), np.float32)
        for layer in range(4)
        for side in ("decoder", "encoder")
        for part in ("key", "value")
    }
    logits: list[NDArray[Any]] = []
    while len(logits) < 20 and ids[-1] != tokenizer.token_to_id("<|endoftext|>"):
        cached = bool(logits)
        step = {
            "input_ids": np.array([ids[-1:] if cached else ids]),
            "encoder_hidden_states": encoded,
            "use_cache_branch": np.array([cached]),
        }
        outputs = decoder(step | cache)
        for name in cache:
            # Only the first step gives the encoder's keys and values.
            if ".decoder." in name or not cached:
                cache[name] = outputs[name.replace("past_key_values", "present")]
        logits.append(outputs["logits"][0, -1])
        ids.append(int(logits[-1].argmax()))
    return tokenizer.decode(ids), np.stack(logits)
