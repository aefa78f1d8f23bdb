"""The test for mirrored sets, against SciPy, least squares and seeded simulation."""

import numpy as np
import pytest
from helpers import batch_of, codes, simulation_error
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import rbstats
from rbstats.model.run import Design, StoppingRule
from rbstats.stats.mirrored import critical_t, fit
from rbstats.stats.sequential import steady_level


@given(st.integers(0, 999), st.integers(3, 30), st.floats(-1, 1))
def test_it_is_yuens_test_of_one_order_against_the_other_negated(seed, sets, position_effect):
    first, second = np.random.default_rng(seed).standard_t(3, (2, sets)) + 0.5
    found = fit(np.r_[first + position_effect, second - position_effect], [1] * sets + [2] * sets)
    oracle = stats.ttest_ind(first, -second, trim=(sets // 8 + 0.01) / sets)
    interval, theirs = found.interval(0.01), oracle.confidence_interval(0.99)
    assert found.test().p == pytest.approx(oracle.pvalue)
    assert (2 * interval.low, 2 * interval.high) == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize(("budget", "size", "alpha"), [(8, 2, 0.05), (40, 2, 0.05), (21, 3, 0.025)])
def test_all_the_looks_together_keep_alpha(budget, size, alpha):
    noise = np.random.default_rng(1).normal(size=(20_000, budget // size, size))
    alarms, level = np.zeros(len(noise), bool), steady_level(budget, size, alpha)
    for sets in range(6 // size, budget // size + 1):
        seen = noise[:, :sets]
        error = np.sqrt(seen.var(axis=1, ddof=1).mean(axis=1) / (sets * size))
        alarms |= np.abs(seen.mean(axis=(1, 2))) > critical_t(size * (sets - 1), level) * error
    assert 0.8 * alpha < alarms.mean() < alpha + simulation_error(alpha, len(noise))


def recorded(ratios, firsts, set_size=2, **rule):
    """Simulated: the side that goes first is 6% slower. ``firsts`` says when that is `b`."""
    firsts, blocks = np.array(firsts), np.arange(len(firsts))
    batches = []
    for name, times, is_first in (("a", 1.0, 1 - firsts), ("b", ratios, firsts)):
        order = 2 * blocks + 2 - is_first
        batch = batch_of(name, times * 1.06**is_first, block=blocks + 1, order=order)
        plan = {"recording": "x", "blocks": 40, "turn": 1, "until": StoppingRule(**rule)}
        designs = (Design(**plan, set_size=set_size, position=int(2 - x)) for x in is_first)
        runs = [run.with_origin(design=x) for run, x in zip(batch.kept, designs, strict=True)]
        batches.append(batch.with_runs(runs))
    return batches


def test_the_order_is_taken_out_of_the_estimate_and_of_its_noise():
    noise = np.random.default_rng(0).lognormal(0, 0.003, 9)
    result = rbstats.compare(*recorded(noise, [1, 1, 1, 1, 1, 1, 0, 0, 0]))
    assert result.verdict == "equivalent" and result.ratio == pytest.approx(1, abs=0.003)
    assert rbstats.compare(*recorded(noise[:6] * 1.03, [0, 1] * 3)).verdict == "worse"
    too_few = rbstats.compare(*recorded(noise[:4] * 2, [0, 1] * 2))
    assert (too_few.verdict, too_few.runs_needed) == ("too-few-runs", 6)


def test_one_disturbed_block_does_not_hold_up_a_long_recording():
    ratios = np.random.default_rng(0).lognormal(0, 0.01, 16) * np.r_[3, np.ones(15)]
    result = rbstats.compare(*recorded(ratios, [0, 1] * 8), fail_if_worse="5%")
    assert result.gate.status == "passed"


@pytest.mark.parametrize(("firsts", "is_noted"), [([1] * 16 + [0] * 2, True), ([0, 1] * 9, False)])
def test_a_recording_that_was_only_shuffled_says_if_it_was_unbalanced(firsts, is_noted):
    noise = np.random.default_rng(0).lognormal(0, 0.01, 18)
    result = rbstats.compare(*recorded(noise, firsts, set_size=0))
    assert ("order-unbalanced" in codes(result)) == is_noted
    assert "signed-rank" in result.metrics["time"].method
