"""The tests behind `seeds`, against SciPy and seeded simulation."""

import numpy as np
import pytest
from helpers import simulation_error
from scipy import stats

from rbstats.stats import groups

TRIALS = 1500


@pytest.mark.parametrize("seed", range(5))
def test_kruskal_wallis_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    samples = [rng.normal(size=n).round(1) for n in (4, 7, 5)]
    assert groups.kruskal_wallis(samples) == pytest.approx(stats.kruskal(*samples).pvalue)


def test_with_many_runs_the_anova_of_two_groups_is_welchs_t_test():
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1, 50), rng.normal(1, 3, 90)
    expected = stats.ttest_ind(a, b, equal_var=False).pvalue
    assert groups.anova([[a], [b]]) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("count", "runs"), [(2, 2), (8, 2), (5, 7)])
def test_with_equal_sizes_and_noise_it_is_the_classical_anova(count, runs):
    rng = np.random.default_rng(0)
    samples = stats.zscore(rng.normal(size=(count, runs)), axis=1) + rng.normal(size=(count, 1))
    assert groups.anova(samples[:, None]) == pytest.approx(stats.f_oneway(*samples).pvalue)


def test_the_share_between_groups_is_recovered():
    rng = np.random.default_rng(0)
    samples = [rng.normal(rng.normal(0, 1), 2, rng.integers(3, 9)) for _ in range(3000)]
    assert groups.intraclass_correlation(samples) == pytest.approx(0.2, abs=0.02)


def cells(rng, sizes, noise, shifts=(0, 0, 0), ratios=(1, 1, 1)):
    return [
        [rng.normal(shift, noise[0], m), rng.normal(shift + np.log(ratio), noise[1], n)]
        for (m, n), shift, ratio in zip(sizes, shifts, ratios, strict=True)
    ]


@pytest.mark.parametrize(
    "design",
    [
        {
            "sizes": [(6, 6)] * 3,
            "noise": (0.02, 0.02),
            "shifts": (0, 0.2, -0.1),
            "ratios": [0.9] * 3,
        },
        {"sizes": [(6, 6)] * 3, "noise": (0.02, 0.02)},
        {"sizes": [(6, 6)] * 3, "noise": (0.13, 0.13)},
        {"sizes": [(12, 3), (3, 12), (5, 3)], "noise": (0.02, 0.08)},
        {"sizes": [(2, 2)] * 3, "noise": (0.05, 0.05)},
    ],
    ids=["seeds shift both sides", "A equals B", "13% noise", "unequal cells", "two runs a cell"],
)
def test_false_alarms_stay_within_alpha(design):
    rng = np.random.default_rng(1)
    alarms = np.mean([groups.anova(cells(rng, **design)) <= 0.05 for _ in range(TRIALS)])
    assert alarms <= 0.05 + simulation_error(0.05, TRIALS)


@pytest.mark.parametrize("sides", [1, 2], ids=["paired", "unpaired"])
@pytest.mark.parametrize("runs", [2, 3])
@pytest.mark.parametrize("seeds", [3, 8, 20])
def test_few_runs_under_each_seed_raise_no_more_than_alpha(seeds, runs, sides):
    drawn = np.random.default_rng(4).normal(0, 0.05, (20_000, seeds, sides, runs))
    effects = drawn[:, :, -1].mean(axis=2) - (sides - 1) * drawn[:, :, 0].mean(axis=2)
    p = groups._anova(effects, drawn.var(axis=3, ddof=1), np.full((seeds, sides), runs))
    assert p[0] == pytest.approx(groups.anova(drawn[0]))
    assert 0.02 < np.mean(p <= 0.05) <= 0.05


def test_ratios_that_differ_are_caught():
    rng = np.random.default_rng(2)
    design = {"sizes": [(6, 6)] * 3, "noise": (0.02, 0.02), "ratios": (0.92, 1, 1.08)}
    assert np.mean([groups.anova(cells(rng, **design)) <= 0.05 for _ in range(300)]) >= 0.95


@pytest.mark.parametrize("by_ranks", [False, True])
@pytest.mark.parametrize(("seeds", "runs"), [(2, 5), (3, 3), (3, 6), (5, 4)])
def test_the_detectable_spread_is_found_four_times_in_five(seeds, runs, by_ranks):
    rng, sides = np.random.default_rng(3), 1 if by_ranks else 2
    unit = stats.zscore(rng.normal(size=(seeds, sides, runs)), axis=2, ddof=1)
    spread = groups.detectable_spread(unit, 0.05, by_ranks=by_ranks)

    def p():
        drawn = rng.normal(size=unit.shape)
        drawn[0, -1] += spread / 2
        drawn[1, -1] -= spread / 2
        return groups.kruskal_wallis(list(drawn[:, 0])) if by_ranks else groups.anova(drawn)

    assert 0.8 - simulation_error(0.8, 600) <= np.mean([p() <= 0.05 for _ in range(600)]) < 0.95
