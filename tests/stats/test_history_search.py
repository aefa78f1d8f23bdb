"""The search for steps, blips and drifts, on simulated noise."""

import math

import numpy as np
import pytest
from helpers import simulation_error
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rbstats.stats import history
from rbstats.stats.history import analyse_suite

INDEX = np.arange(100)


def noise(count, points=100, seed=1):
    return np.random.default_rng(seed).normal(0, 0.01, (count, points))


def alone(rows):
    return [analyse_suite(row[None])[0] for row in rows]


def places(found):
    return [step.at for step in found.steps]


def with_runs(truth, runs, seed, nightly=0.0):
    rng = np.random.default_rng(seed)
    samples = rng.normal(truth, nightly)[:, None] + rng.normal(0, 0.2, (len(truth), runs))
    return analyse_suite(np.median(samples, axis=1)[None], [list(samples)])[0]


@pytest.mark.parametrize("points", [6, 25])
def test_many_runs_show_a_step_among_few_points(points):
    truth = np.log(1.44) * (np.arange(points) >= points // 2)
    found = [with_runs(truth, 9, seed) for seed in range(100)]
    hits = [each.steps[0] for each in found if each and places(each) == [points // 2]]
    assert len(hits) >= 60
    assert np.mean([step.low < np.log(1.44) < step.high for step in hits]) > 0.93


@pytest.mark.parametrize("points", [6, 25])
@pytest.mark.parametrize("nightly", [0, 0.07, 0.2])
def test_many_runs_do_not_make_the_noise_between_points_a_step(points, nightly):
    found = [with_runs(np.zeros(points), 9, seed, nightly) for seed in range(200)]
    alarms = [bool(each and (each.steps or each.drifts)) for each in found]
    assert np.mean(alarms) < 0.05 + simulation_error(0.05, 200)


@pytest.mark.parametrize(("points", "rise"), [(20, 0.1), (50, 0.1), (50, 0.5), (400, 0.3)])
def test_a_steady_climb_is_not_taken_for_wandering(points, rise):
    found = alone(noise(20, points) + rise * np.arange(points) / points)
    assert sum(np.ptp(each.fitted) > rise / 2 for each in found) >= 18


def test_the_helpers_agree_with_scipy():
    before, after = noise(2, 30)
    p = stats.mannwhitneyu(before, after, use_continuity=False, method="asymptotic").pvalue
    assert history._rank_z(before, after) == pytest.approx(stats.norm.isf(p / 2))
    assert history._poisson_tail(7, 1.5) == pytest.approx(stats.poisson.sf(6, 1.5))
    (found,) = alone([np.concatenate([before, after + 0.2])])
    assert found.steps[0].size == pytest.approx(np.median(after[:, None] + 0.2 - before))


@pytest.mark.parametrize(
    ("rho", "points", "most"), [(0, 12, 0.06), (0, 100, 0.05), (0.7, 100, 0.07)]
)
def test_quiet_series_seldom_raise_an_alarm(rho, points, most):
    rows = noise(150, points + 30)
    for index in range(1, points + 30):
        rows[:, index] += rho * rows[:, index - 1]
    alarms = [bool(each.steps or each.drifts) for each in alone(rows[:, 30:])]
    assert np.mean(alarms) < most + simulation_error(most, 150)


def test_two_sigma_is_mostly_found_and_its_intervals_cover_the_truth():
    found = [each.steps for each in alone(noise(100) + 0.02 * (INDEX >= 40))]
    assert np.mean([any(abs(step.at - 40) <= 2 for step in own) for own in found]) > 0.8
    single = [own[0] for own in found if len(own) == 1]
    assert np.mean([step.low < 0.02 < step.high for step in single]) > 0.93
    assert np.mean([step.earliest <= 40 <= step.latest for step in single]) > 0.9


def test_a_small_step_is_easier_to_find_where_the_suite_changed():
    rows = noise(24) + np.where(np.arange(24) < 6, 0.05, 0.009)[:, None] * (INDEX >= 60)
    together, apart = (
        sum(60 in places(x) for x in f[6:]) for f in (analyse_suite(rows), alone(rows))
    )
    assert together >= 14 and apart <= 7


def test_noise_that_the_suite_shares_is_taken_out():
    rows = noise(10) / 5 + 3 * noise(1, seed=2)
    rows[0, 50:] += 0.015
    assert (places(analyse_suite(rows)[0]), places(alone(rows[:1])[0])) == ([50], [])


def test_shared_noise_does_not_hide_a_suite_wide_regression_at_the_newest_point():
    rows = noise(10) / 5 + noise(1, seed=2) + 0.08 * (INDEX == 99)
    assert all(each.newest.size > each.newest.limit for each in analyse_suite(rows))


@pytest.mark.parametrize("length", range(3, 9))
def test_a_brief_slowdown_is_a_blip(length):
    (found,) = alone(noise(1) + 0.3 * ((INDEX >= 50) & (50 + length > INDEX)))
    assert ([(b.first, b.last) for b in found.blips], found.steps) == ([(50, 49 + length)], [])


def test_a_lone_outlier_is_nothing_and_three_at_the_end_are_a_change():
    spike, ending = alone(noise(2) + 0.3 * np.array([INDEX == 50, INDEX >= 97]))
    assert (spike.steps, spike.blips, places(ending)) == ([], [], [97])


@pytest.mark.parametrize("points", [12, 32, 100])
def test_a_regression_is_still_unusual_on_its_second_night(points):
    for each in alone(noise(10, points) + 0.3 * (np.arange(points) >= points - 2)):
        assert each.newest.size > each.newest.limit


def test_a_drift_blames_no_point_but_a_step_within_it_is_found():
    found = alone(noise(30) + 0.002 * INDEX)
    assert np.mean([len(each.drifts) == 1 and not each.steps for each in found]) > 0.75
    assert np.median([each.drifts[0].rise for each in found]) == pytest.approx(0.2, rel=0.1)
    assert all(50 in places(x) for x in alone(noise(10) + 0.001 * INDEX + 0.2 * (INDEX >= 50)))


def test_exact_counts_change_at_any_size_but_rounding_does_not():
    counts = np.log(100_000.0 + (INDEX >= 70))
    rounded = np.log(12.0 + np.isin(INDEX, [10, 30, 31, 32, 60, 80, 99]))
    exact, coarse = alone([counts, rounded])
    assert (places(exact), coarse.steps, coarse.blips) == ([70], [], [])
    assert coarse.newest.size < coarse.newest.limit


@given(st.lists(st.sampled_from([0, 0.01, 0.02, 0.5, 3, math.nan]), min_size=60, max_size=60))
def test_any_suite_gives_findings_within_its_points(values):
    suite = np.reshape(values, (3, 20))
    for row, found in zip(suite, analyse_suite(suite), strict=True):
        count = np.count_nonzero(~np.isnan(row))
        assert (found is None) == (count < 10)
        if found:
            assert len(found.fitted) == count and np.isfinite(found.fitted).all()
            assert all(0 < s.earliest <= s.at <= s.latest < count for s in found.steps)
            assert all(s.low <= s.size <= s.high and s.low * s.high > 0 for s in found.steps)


def test_a_suite_whose_last_points_jump_about_gets_finite_answers():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        size = rng.integers(10, 30)
        suite = rng.normal(0, 1, (6, size))
        for row in suite:
            for _ in range(rng.integers(0, 3)):
                start = size - rng.integers(1, 6)
                row[start : start + rng.integers(1, 5)] += rng.choice([-20, 20, 9])
            row[rng.random(size) < 0.05] = np.nan
        for found in filter(None, analyse_suite(suite)):
            assert np.isfinite(found.fitted).all()
            assert all(step.earliest <= step.at <= step.latest for step in found.steps)
