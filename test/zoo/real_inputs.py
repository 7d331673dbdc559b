"""Photographs and prose, which give the models' activations the outliers that noise does not."""

from collections.abc import Iterator

import numpy as np

from test.zoo import published
from test.zoo.catalog import HUB_NAMES, Variant
from test.zoo.inputs import Arrays

PROSE = [
    "The ferry left the harbour at dawn, and by noon the coast was only a grey line behind us.",
    "She had meant to answer the letter at once, but three weeks later it still lay on the desk.",
    "Prices rose faster than wages last year, so many households spent less on travel.",
    "Knead the dough for ten minutes, cover it with a damp cloth, and let it rise somewhere warm.",
    "Nobody in the village could remember a winter in which the river had frozen so early.",
    "The committee will meet again on Tuesday to decide whether the bridge can be repaired.",
    "Why do some birds fly south in autumn while others stay?",
    "He scored twice in the second half, and the visitors never recovered.",
    "A good map leaves out nearly everything, which is what makes it useful.",
    "Please send the signed form to our office before the end of the month.",
    "The doctor listened for a while and said that it was probably just a cold.",
    "When the lights went out, the children cheered and their teacher looked for a candle.",
    "Plants turn sunlight, water and carbon dioxide into sugar, and give off oxygen.",
    "I have never understood why the last train leaves before the concert ends.",
    "The museum's new wing holds paintings that had been in storage for forty years.",
    "Back up your files before you install the update.",
]


def crops(*photographs: str) -> Iterator[Arrays]:
    """Two of each: a wide view, and a corner from close by."""
    from skimage import data

    for name in photographs:
        picture = getattr(data, name)()
        step = min(picture.shape[:2]) // 224
        for crop in (picture[::step, ::step][:224, :224], picture[-224:, -224:]):
            scaled = (crop / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            yield {"input": np.ascontiguousarray(scaled.transpose(2, 0, 1)[None], np.float32)}


def sentences(texts: list[str]) -> Iterator[Arrays]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(published.from_hub(HUB_NAMES["minilm"], "tokenizer.json")))
    tokenizer.no_padding()
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        yield {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def samples_for(variant: Variant) -> tuple[list[Arrays], list[Arrays]]:
    """Those to calibrate on, and those to judge on."""
    if variant.is_text:
        return list(sentences(PROSE[:8])), list(sentences(PROSE[8:]))
    seen = crops("astronaut", "coffee", "immunohistochemistry")
    return list(seen), list(crops("chelsea", "rocket", "hubble_deep_field"))
