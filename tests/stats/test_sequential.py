"""The levels of repeated looks, against plain simulation and SciPy's ranks."""

import numpy as np
import pytest
from scipy import stats

from rbstats.stats import signed_rank
from rbstats.stats.sequential import first_decisive_look, look_level


def share_ever_rejected(noise, alpha):
    budget = noise.shape[1]
    rejected = np.zeros(len(noise), dtype=bool)
    for n in range(1, budget + 1):
        cut, _ = signed_rank.critical_cut(n, look_level(n, budget, alpha))
        if cut:
            seen = noise[:, :n]
            positive = (stats.rankdata(np.abs(seen), axis=1) * (seen > 0)).sum(axis=1)
            rejected |= np.minimum(positive, n * (n + 1) // 2 - positive) < cut
    return rejected.mean()


@pytest.mark.parametrize(("budget", "c"), [(20, 0.0203), (30, 0.0177), (40, 0.016)])
def test_the_last_level_at_five_percent(budget, c):
    assert look_level(budget, budget, 0.05) == pytest.approx(c, rel=0.07)
    assert look_level(budget // 2, budget, 0.05) == pytest.approx(c / 2, rel=0.07)


@pytest.mark.parametrize(
    ("budget", "alpha", "paths"), [(8, 0.05, 20_000), (25, 0.05, 10_000), (16, 0.002, 100_000)]
)
def test_false_alarms_stay_at_alpha_under_heavy_tailed_noise(budget, alpha, paths):
    noise = np.random.default_rng(1).standard_t(2, (paths, budget))
    error = 3 * (alpha / paths) ** 0.5
    assert 0.7 * alpha - error < share_ever_rejected(noise, alpha) < alpha + error


def test_the_level_falls_with_the_budget_and_with_alpha():
    by_budget = [look_level(n, n, 0.05) for n in (10, 30, 64, 200, 10_000)]
    by_alpha = [look_level(40, 40, alpha) for alpha in (0.2, 0.05, 1e-3, 1e-5)]
    assert by_budget == sorted(by_budget, reverse=True) and by_budget[-1] > 0.005
    assert by_alpha == sorted(by_alpha, reverse=True) and by_alpha[-1] > 0


def test_a_small_budget_can_decide_nothing():
    assert [first_decisive_look(n, 0.05) for n in (1, 5, 6, 40)] == [None, None, 6, 10]
