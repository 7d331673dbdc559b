"""Generation with a session's state, on the stock export of a small Llama."""

import numpy as np
import pytest

import tiercel
from test.zoo.decoding import empty_cache, keeping_session
from test.zoo.engines import FP32_TOLERANCE, relative_errors
from test.zoo.published import from_hub
from test.zoo.seeded_decoder import DecoderShape, build_decoder, export_decoder

SHAPE = DecoderShape(2, 128, 192, 4, 2, 300)
FP16_TOLERANCE = 5e-3


@pytest.fixture(scope="module", params=["fp32", "fp16"])
def precision(request):
    if request.param == "fp16" and request.config.getoption("device") == "cpu":
        pytest.skip("fp16 is for the GPU")
    return request.param


@pytest.fixture(scope="module")
def model(pytestconfig, precision):
    path = export_decoder(SHAPE, pytestconfig.getoption("folder"))
    return tiercel.load(path, device=pytestconfig.getoption("device"), precision=precision)


def feed(model, session, ids, mask, ends):
    """Gives the tokens up to each of `ends` in turn. Yields each run's logits."""
    first = {name: x.repeat(len(ids), 0) for name, x in empty_cache(model).items()}
    positions = np.maximum(mask.cumsum(1) - 1, 0)
    for begin, end in zip([0, *ends], ends, strict=False):
        inputs = {"input_ids": ids[:, begin:end], "attention_mask": mask[:, :end]}
        inputs["position_ids"] = positions[:, begin:end]
        yield session.run(inputs if begin else inputs | first)["logits"]


def expect_stock_logits(ids, mask, logits, precision):
    import torch

    positions = np.maximum(mask.cumsum(1) - 1, 0)
    stock = build_decoder(SHAPE)(*map(torch.from_numpy, (ids, mask, positions))).logits.numpy()
    seen = mask == 1
    pairs = zip(np.concatenate(logits, 1)[seen], stock[seen], strict=True)
    worst = max(relative_errors({"": ours}, {"": theirs})[""] for ours, theirs in pairs)
    assert worst < (FP32_TOLERANCE if precision == "fp32" else FP16_TOLERANCE)


def test_a_thousand_tokens_do_not_copy_the_cache(model, precision):
    ids = np.random.default_rng(0).integers(SHAPE.vocab_size, size=(1, 1008))
    mask, session = np.ones_like(ids), keeping_session(model)
    logits, largest = [], []
    for each in feed(model, session, ids, mask, range(8, 1009)):
        logits.append(each)
        largest.append(max(np.prod(step.shape) for step in session.steps))
    # No kernel writes more than the mask, whereas a cache has 64 elements for each token.
    assert max(largest[1:]) <= ids.size
    expect_stock_logits(ids, mask, logits, precision)


def test_padded_batches_and_turns_of_many_tokens_share_a_session(model, precision):
    session = keeping_session(model)
    for batch in (3, 1, 3):
        ids = np.random.default_rng(batch).integers(SHAPE.vocab_size, size=(batch, 140))
        mask = np.ones_like(ids)
        mask[1:, :3] = 0
        ends = [*range(5, 20), 23, 26, 29, 30, 31, 120, *range(121, 141)]
        expect_stock_logits(ids, mask, list(feed(model, session, ids, mask, ends)), precision)


def test_whispers_merged_decoder_keeps_both_of_its_caches(pytestconfig, hub):
    path = from_hub("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
    model = tiercel.load(path, device=pytestconfig.getoption("device"))
    session, empty = keeping_session(model), empty_cache(model)
    random = np.random.default_rng(0)
    for _ in range(2):
        heard = {"encoder_hidden_states": random.standard_normal((1, 1500, 384), np.float32)}
        ids = random.integers(50000, size=(1, 6))
        first = heard | empty | {"use_cache_branch": [False]}
        expected = model.run(first | {"input_ids": ids}, ["logits"])
        logits = [session.run(first | {"input_ids": ids[:, :2]})["logits"]]
        for i in range(2, 6):
            step = {"input_ids": ids[:, i : i + 1], "use_cache_branch": [True]}
            logits.append(session.run(heard | step)["logits"])
        found = {"logits": np.concatenate(logits, 1)}
        assert relative_errors(found, expected)["logits"] < FP32_TOLERANCE
