"""The optimizer leaves no step that an architecture does not call for.

test/models/test_plans.py asks the same of real exports, which need PyTorch.
"""

from collections import Counter

import pytest

from test.zoo import tiny
from test.zoo.tiny import LAYERS

ENCODER = Counter(MatMul=4 * LAYERS, Attention=LAYERS, Norm=2 * LAYERS)
# The most steps of each operator. A backend that claims a group launches fewer.
BUDGETS = {
    "resnet": Counter(Conv=8, Pool=1, Reduce=1, MatMul=1),
    "mobilenet": Counter(Conv=7, Reduce=1, MatMul=1),
    # The Maps add the positions to a batch of patches, and join those and the class token. The last
    # layer's one query is made apart.
    "vit": ENCODER + Counter(Conv=1, Map=3, Norm=1, MatMul=2),
    # The Maps sum the embeddings and make the mask.
    "bert": ENCODER + Counter(Gather=2, Map=2, Norm=1, MatMul=1),
    # One MatMul and five Maps make the rotary angles. Each layer's Maps rotate the queries and the
    # keys, gate the MLP, and copy the four parts of a cache that is no Session's state.
    "decoder": ENCODER + Counter(Gather=1, Norm=1, MatMul=2, Map=5 + 7 * LAYERS),
}


@pytest.mark.parametrize("name", BUDGETS)
def test_no_step_is_spare(models, name):
    model, feeds = getattr(tiny, name)()
    models.compare(model, feeds, atol=1e-4)
    steps = models.load(model).profile(feeds)
    assert Counter(step.op for step in steps) - BUDGETS[name] == {}
