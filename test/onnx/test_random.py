"""The random operators, by distribution. Each bound is over six standard errors wide."""

import numpy as np
import pytest

COUNT = 40_000


def draw(models, op, inputs, **attributes):
    return models.run(*models.node(op, inputs, **attributes))


def test_uniform(models):
    (x,) = draw(models, "RandomUniform", [], shape=[COUNT], low=2.0, high=6.0)
    assert x.min() >= 2 and x.max() <= 6
    np.testing.assert_allclose(np.histogram(x, 4, (2, 6))[0] / COUNT, 0.25, atol=0.015)


def test_normal(models):
    (x,) = draw(models, "RandomNormalLike", [np.zeros(COUNT)], mean=3.0, scale=2.0)
    assert x.dtype == np.float64
    below = [(x < bound).mean() for bound in (1, 3, 7)]
    np.testing.assert_allclose(below, [0.1587, 0.5, 0.9772], atol=0.016)


def test_bernoulli(models):
    (x,) = draw(models, "Bernoulli", [np.tile(np.float32([0, 0.3, 1]), (COUNT, 1))])
    assert x.mean(0).tolist() == [0, pytest.approx(0.3, abs=0.015), 1]


def test_multinomial(models):
    logits = np.float32([[np.log(1), -np.inf, np.log(3)]])
    (x,) = draw(models, "Multinomial", [logits], sample_size=COUNT)
    assert (np.bincount(x[0]) / COUNT)[:2].tolist() == [pytest.approx(0.25, abs=0.015), 0]


def test_dropout_in_training(models):
    inputs = [np.ones(COUNT, np.float32), np.float32(0.75), True]
    y, mask = draw(models, "Dropout", inputs, outputs=2, fed=3)
    assert mask.mean() == pytest.approx(0.25, abs=0.015)
    np.testing.assert_array_equal(y, 4 * mask)


def test_draws_are_neither_folded_nor_merged(models):
    model = models.load(
        models.parse("""g () => (float[8] a, float[8] b) {
            a = RandomUniform<shape = [8]>()
            b = RandomUniform<shape = [8]>()
        }""")
    )
    assert len({x.tobytes() for _ in range(3) for x in model.run({}).values()}) == 6


def test_a_seed_fixes_the_series(models):
    def series(seed):
        model = models.load(models.node("RandomNormal", [], shape=[4], seed=seed)[0])
        return [model.run({})["y0"].tolist() for _ in range(2)]

    assert series(0.0) == series(0.0) != series(1.0)
    assert series(0.0)[0] != series(0.0)[1]
