"""RapidOCR's three models: find the lines of a page, tell which way is up, and read one."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from examples.models.job import Answer, Job
from test.zoo.engines import Engine
from test.zoo.published import from_package


def printed(text: str, height: int, width: int) -> NDArray[Any]:
    """An image of the text, as the models take it."""
    image = Image.new("RGB", (width, height), "white")
    font = ImageFont.load_default(32)
    ImageDraw.Draw(image).text((8, height // 2), text, "black", font, anchor="lm", spacing=40)
    return np.ascontiguousarray(np.asarray(image).transpose(2, 0, 1)[None], "f") / 127.5 - 1


def shipped(folder: Path, name: str) -> Path:
    return from_package(folder, "rapidocr") / "models" / name


def ocr_detector(folder: Path) -> Job:
    page = printed("The peregrine falcon\nstoops on its prey\nat 390 km per hour", 320, 480)

    def run(model: Engine) -> Answer:
        [chances] = model({"x": page}).values()
        inked = chances[0, 0].max(1) > 0.5
        return Answer(f"{np.count_nonzero(inked[1:] > inked[:-1])} lines", {"chances": chances})

    return Job([shipped(folder, "PP-OCRv6_det_small.onnx")], run)


def ocr_orientation(folder: Path) -> Job:
    upright = printed("Which way up", 48, 192)
    lines = np.concatenate([upright, upright[..., ::-1, ::-1]])

    def run(model: Engine) -> Answer:
        [chances] = model({"x": lines}).values()
        ways = [("upright", "upside down")[best] for best in chances.argmax(1)]
        return Answer(", ".join(ways), {"chances": chances})

    return Job([shipped(folder, "ch_ppocr_mobile_v2.0_cls_mobile.onnx")], run)


def ocr_recogniser(folder: Path) -> Job:
    path = shipped(folder, "PP-OCRv6_rec_small.onnx")
    notes = {note.key: note.value for note in onnx.load(path).metadata_props}
    characters = ["", *notes["character"].splitlines(), " "]
    line = printed("Tiercel reads 2048", 48, 320)

    def run(model: Engine) -> Answer:
        [chances] = model({"x": line}).values()
        best = chances[0].argmax(1)
        text = "".join(characters[i] for i in best[np.diff(best, prepend=0) != 0])
        return Answer(text.strip(), {"chances": chances})

    return Job([path], run)
