"""Step-down max-T against plain enumeration with SciPy, and its false alarms by simulation."""

from itertools import combinations, product

import numpy as np
import pytest
from helpers import batch_of, simulation_error
from scipy import stats

import rbstats
from rbstats.stats.significance import Member, step_down


def by_enumeration(old, new, paired, one_sided):
    """Rows are members, and columns are runs."""
    if paired:
        gaps = new - old
        cap = np.sort(np.abs(gaps))[:, -2:-1]
        signs = np.array(list(product([1, -1], repeat=gaps.shape[1])))
        t = stats.ttest_1samp(np.clip(gaps, -cap, cap) * signs[:, None], 0, axis=2).statistic
    else:
        pooled = np.hstack([old, new])
        pooled = np.clip(pooled, np.sort(pooled)[:, 1:2], np.sort(pooled)[:, -2:-1])
        firsts = np.array(list(combinations(range(pooled.shape[1]), old.shape[1])))
        rests = np.array([np.setdiff1d(range(pooled.shape[1]), first) for first in firsts])
        t = stats.ttest_ind(
            pooled[:, rests], pooled[:, firsts], axis=2, equal_var=False
        ).statistic.T
    t = t if one_sided else np.abs(t)
    observed = t[0]
    own = np.array([(t[:, observed <= bar].max(axis=1) >= bar - 1e-9).mean() for bar in observed])
    return [own[observed >= bar].max() for bar in observed]


def members(old, new, paired):
    units = tuple(range(old.shape[1] + (0 if paired else new.shape[1])))
    return [Member(a, b, paired, units) for a, b in zip(old, new, strict=True)]


@pytest.mark.parametrize("one_sided", [False, True])
@pytest.mark.parametrize(("paired", "m", "n"), [(False, 5, 5), (False, 4, 7), (True, 8, 8)])
@pytest.mark.parametrize("seed", range(4))
def test_it_matches_enumeration(seed, paired, m, n, one_sided):
    rng = np.random.default_rng(seed)
    old, new = rng.normal(size=(6, m)), rng.normal(rng.normal(0, 1.5, (6, 1)), size=(6, n))
    found, least = step_down(members(old, new, paired), one_sided=one_sided)
    assert (found, least) == (pytest.approx(by_enumeration(old, new, paired, one_sided)), 0)


@pytest.mark.parametrize(("paired", "runs"), [(False, 8), (True, 13)])
def test_sampling_comes_close_to_enumeration(paired, runs):
    rng = np.random.default_rng(5)
    old, new = rng.normal(size=(4, runs)), rng.normal([[0], [0.5], [1], [2]], size=(4, runs))
    found, least = step_down(members(old, new, paired))
    assert least > 0
    assert found == pytest.approx(by_enumeration(old, new, paired, False), abs=0.03)


def suite(name, values):
    size, runs = values.shape
    labels = {"benchmark": np.repeat(range(size), runs), "block": np.tile(range(runs), size)}
    return batch_of(name, values.ravel(), **labels)


def test_copies_of_one_member_cost_nothing():
    old, new = np.random.default_rng(0).lognormal([[[0]], [[0.08]]], 0.05, (2, 1, 6))
    few, many = (
        rbstats.compare(suite("a", old.repeat(k, 0)), suite("b", new.repeat(k, 0))) for k in (2, 20)
    )
    adjusted = {each.metrics["time"].p_adjusted for each in (*few.comparisons, *many.comparisons)}
    assert len(adjusted) == 1


def test_one_disturbed_run_does_not_hide_a_change():
    old, new = np.random.default_rng(1).lognormal(0, 0.02, (2, 10, 5))
    new[3] *= 1.3
    new[3, 0] *= 10
    assert rbstats.compare(suite("a", old), suite("b", new)).comparisons[3].verdict == "worse"


@pytest.mark.parametrize(("paired_by", "runs"), [(None, 5), ("block", 8)])
def test_false_alarms_and_false_failures_of_a_suite(paired_by, runs):
    rng, trials, alarms, failures = np.random.default_rng(2), 150, 0, 0
    for _ in range(trials):
        old, new = rng.lognormal(0, rng.uniform(0.01, 0.1, (6, 1)), (2, 6, runs))
        same = rbstats.compare(suite("a", old), suite("b", new), paired_by=paired_by)
        alarms += any(each.verdict in ("better", "worse") for each in same.comparisons)
        at_the_limit = suite("a", old), suite("b", new * 1.05)
        gated = rbstats.compare(*at_the_limit, paired_by=paired_by, fail_if_worse=0.05)
        failures += gated.gate.status == "failed"
    assert alarms / trials <= 0.05 + simulation_error(0.05, trials)
    assert failures / trials <= 0.025 + simulation_error(0.025, trials)


def test_candidates_that_share_a_baseline_keep_alpha():
    rng, trials = np.random.default_rng(3), 200
    results = (
        rbstats.compare(*(batch_of(str(i), rng.lognormal(0, 0.05, 6)) for i in range(5)))
        for _ in range(trials)
    )
    alarms = np.mean(
        [any(c.verdict in ("better", "worse") for c in r.comparisons) for r in results]
    )
    assert alarms <= 0.05 + simulation_error(0.05, trials)
