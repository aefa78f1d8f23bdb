"""Capacity on simulated queues, against queueing theory."""

import math

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import ttest_ind

from rbstats.stats import capacity, winner
from rbstats.stats.capacity import Lateness, Stretch


@pytest.fixture
def simulation(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import capacity_accuracy

    return capacity_accuracy


@pytest.mark.parametrize("spread", [0, 1], ids=["M/D/1", "M/M/1"])
def test_it_agrees_with_the_theory(simulation, spread):
    from capacity_theory import share_within

    truth = 100 - math.log(10) / 0.08
    if not spread:
        truth = brentq(lambda rate: share_within(0.08, rate, 0.01) - 0.9, 1, 99)
    rng, queue = np.random.default_rng(3), simulation.Queue(0.01, 1, spread, 0.08)
    boots = (simulation.add_blocks(rng, {0: queue}, {0: []}, 6)[0] for _ in range(40))
    rate, low, high = np.array([capacity.typical(each, 0.05) for each in boots]).T
    assert rate.mean() == pytest.approx(truth, 0.025)
    assert np.sum((low <= truth) & (truth <= high)) >= 37


def test_a_queue_that_grows_too_slowly_to_be_late_still_sets_the_limit(simulation):
    queue = simulation.Queue(0.01, 1, 0, 0.1)._replace(objective=5.0)
    boot = [queue.stretch(np.random.default_rng(0), rate, 2000) for rate in (90, 115, 160)]
    assert boot[1].holds and capacity.limit_of(boot, is_random=True).rate == pytest.approx(
        100, 0.01
    )


@given(st.floats(2, 5000), st.floats(0.3, 8), st.booleans())
def test_any_cliff_is_bracketed_in_a_bounded_number_of_stretches(cliff, guess, by_errors):
    boot = []
    while rate := capacity.next_rate(boot, cliff / guess, is_near=False):
        late = Lateness(float(rate > cliff and not by_errors), 0.1, 0.0)
        boot.append(Stretch(rate, [late], min(rate, cliff), 5, failed=rate > cliff))
    rate, below, above = capacity.limit_of(boot, is_random=False)
    assert len(boot) <= 9 and below <= rate <= cliff < above < below * capacity.NARROW


def test_two_settings_are_told_apart_as_by_students_t():
    rng = np.random.default_rng(0)
    for _ in range(200):
        samples = rng.lognormal([[0], [0.1]], 0.05, (2, 3))
        p = ttest_ind(*np.log(samples)).pvalue
        assert any(winner.surely_behind(samples, 0.05)) == (p / 2 < 0.05)
