"""Real models on real input. An example takes the folder that keeps its files, and gives a Job."""

from collections.abc import Callable
from pathlib import Path

from examples.models import (
    detection,
    embeddings,
    file_types,
    ocr,
    speech_to_text,
    tabular,
    text_generation,
    text_to_speech,
    voice_detection,
)
from examples.models.job import Job

_ALL: list[Callable[[Path], Job]] = [
    speech_to_text.whisper,
    speech_to_text.wav2vec2,
    text_generation.distilgpt2,
    text_generation.t5,
    text_generation.smollm2,
    text_to_speech.piper,
    text_to_speech.kokoro,
    detection.detr,
    detection.faster_rcnn,
    embeddings.minilm_fp16,
    embeddings.minilm_int8,
    embeddings.minilm_int4,
    voice_detection.silero,
    ocr.ocr_detector,
    ocr.ocr_orientation,
    ocr.ocr_recogniser,
    file_types.magika,
    tabular.random_forest,
    tabular.boosted_trees,
]
EXAMPLES = {example.__name__: example for example in _ALL}
