import itertools
import operator

import numpy as np
import pytest
import scipy.stats

from libcomposimplex.eval.statistics import (
    bootstrap_interval,
    importance_weights,
    majority,
    mean_cosine_distance,
    pass_at_k,
)


def test_pass_at_k_is_the_mean_over_every_choice_of_k():
    for right, k in itertools.product(range(7), range(1, 7)):
        correct = [index < right for index in range(6)]
        choices = [any(choice) for choice in itertools.combinations(correct, k)]
        assert pass_at_k(correct, k) == pytest.approx(np.mean(choices))


@pytest.mark.parametrize(
    ("answers", "winner"),
    [(["a", "b", "b"], 1), (["a", "b", "b", "a"], 0), ([None, None, "c"], 2), ([None], None)],
)
def test_majority(answers, winner):
    assert majority(answers, operator.eq) == winner


def test_majority_pools_equivalent_answers():
    assert majority(["2", "1", "1.0"], lambda a, b: float(a) == float(b)) == 1


def test_importance_weights_undo_the_drawing_without_replacement():
    p, generator, totals = np.array([0.6, 0.25, 0.1, 0.03, 0.02]), np.random.default_rng(0), 0
    for scores in np.log(p) + generator.gumbel(size=(4000, 5)):
        *drawn, left_out = np.argsort(-scores)[:4]
        exact = p[drawn] / -np.expm1(-np.exp(np.log(p[drawn]) - scores[left_out]))
        weights = importance_weights(np.log(p[drawn]), scores[left_out])
        assert np.allclose(weights, exact / exact.max())
        totals += np.bincount(drawn, exact, 5)
    assert totals / 4000 == pytest.approx(p, abs=0.01)
    # Long texts are far less likely than the next score, and then count alike.
    assert importance_weights([-2000.0, -900.0], -3.0) == pytest.approx([1, 1])
    assert importance_weights([-2000.0, -2001.0], None) == pytest.approx([1, np.exp(-1)])


def test_cosine_distance_covers_each_pair_once():
    assert mean_cosine_distance(np.array([[2.0, 0], [5, 0], [0, 3]])) == pytest.approx(2 / 3)


def test_the_interval_agrees_with_scipy():
    values = np.random.default_rng(1).exponential(size=200)
    theirs = scipy.stats.bootstrap([values], np.mean, method="percentile", rng=2)
    assert bootstrap_interval(values) == pytest.approx(theirs.confidence_interval, abs=0.01)


def test_noise_is_called_a_gain_about_one_time_in_twenty():
    generator = np.random.default_rng(3)
    alarms = 0
    for _ in range(200):
        first, second = generator.binomial(2, generator.random(100), (2, 100)) / 2
        low, high = bootstrap_interval(first - second)
        alarms += not low <= 0 <= high
    assert 3 <= alarms <= 19


def test_a_few_problems_get_no_interval():
    assert bootstrap_interval(np.ones(9)) is None
    assert bootstrap_interval(np.ones(10)) == (1, 1)
