"""The optimizer leaves no step that the architecture does not call for."""

from collections import Counter

import pytest


def budget(variant):
    """The most steps of each operator. A backend that claims a group launches fewer."""
    tiny = variant.weights == "tiny"
    if variant.model == "resnet50":
        return Counter(Conv=20 if tiny else 53, Pool=1, Reduce=1, MatMul=1)
    if variant.model == "mobilenetv2":
        return Counter(Conv=34 if tiny else 52, Reduce=1, MatMul=1)
    layers = 2 if tiny else 6 if variant.model == "minilm" else 12
    encoder = Counter(MatMul=4 * layers, Attention=layers, Norm=2 * layers)
    if variant.model == "vit":
        # The Maps join the class token and the patches. The last layer's one query is made apart.
        return encoder + Counter(Conv=1, Map=2, Norm=1, MatMul=2)
    # The Maps sum the embeddings and make the mask.
    return encoder + Counter(Gather=2, Map=2, Norm=1, MatMul=int(variant.model == "bert"))


@pytest.fixture
def steps(runs, variant):
    if runs.device != "cpu":
        pytest.skip("a GPU's plan may add conversions; the CPU's shows the optimizer's")
    return runs.plans(variant).result()[1]


def test_every_step_is_on_the_gpu(runs, variant):
    if runs.device == "cpu":
        pytest.skip("needs --device cuda or vulkan")
    for plan in runs.plans(variant).result().values():
        assert plan and [step["name"] for step in plan if step["device"] == "cpu"] == []


def test_no_step_is_spare(variant, steps):
    assert Counter(step["op"] for step in steps) - budget(variant) == {}


def test_steps_are_no_larger_than_they_must_be(variant, steps):
    if variant.is_text:
        assert [1, 1, 1, 128] in [step["shape"] for step in steps if step["op"] == "Map"]
    attention = [step["shape"] for step in steps if step["op"] == "Attention"]
    if variant.model == "vit":
        assert attention[-1][1] == 1, "only the class token attends in the last layer"
