"""Detection and text generation, exported from PyTorch, beside ONNX Runtime."""

import numpy as np
import pytest

from tools.models import published
from tools.models.engines import FP32_TOLERANCE, open_onnx_runtime, open_tiercel, relative_errors


@pytest.fixture(scope="module")
def tasks(weights):
    if weights != "real":
        pytest.skip("needs downloads")
    from tools.models import tasks

    return tasks


@pytest.fixture
def agreeing(pytestconfig, tasks):
    """Gives a function that runs both engines, and gives our outputs if they are the same."""

    def open_both(recipe):
        path = tasks.export(recipe, pytestconfig.getoption("folder"))
        ours = open_tiercel(path, 1, pytestconfig.getoption("device"))
        theirs = open_onnx_runtime(path, 1)

        def run(inputs):
            found = ours(inputs)
            assert max(relative_errors(found, theirs(inputs)).values()) <= FP32_TOLERANCE
            return found

        return run

    return open_both


def cat():
    from skimage.data import chelsea

    return np.float32(chelsea()).transpose(2, 0, 1) / 255


def test_faster_rcnn_gives_the_same_boxes(tasks, agreeing):
    detect = agreeing(tasks.faster_rcnn)
    for picture in (cat(), cat()[:, :, 100:300].copy()):
        assert len(detect({"picture": picture})["boxes"]) > 0


def test_distilgpt2_continues_from_its_cache(tasks, agreeing):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(published.from_hub(tasks.GPT2, "tokenizer.json")))
    step = agreeing(tasks.distilgpt2)
    ids = new = tokenizer.encode("The President of the").ids
    past = {f"past.{name}": np.zeros((1, 12, 0, 64), np.float32) for name in tasks.GPT2_CACHE}
    for _ in range(2):
        outputs = step({"ids": np.array([new]), "mask": np.ones((1, len(ids)), np.int64)} | past)
        past = {f"past.{name}": outputs[f"present.{name}"] for name in tasks.GPT2_CACHE}
        new = [int(outputs["logits"][0, -1].argmax())]
        ids = ids + new
    assert tokenizer.decode(ids).endswith("United States")
