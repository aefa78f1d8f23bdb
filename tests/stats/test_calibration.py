"""Seeded simulations of what `compare` promises."""

import math

import numpy as np
import pytest
from helpers import batch_of, simulation_error

import rbstats
from rbstats.analysis.compare.change import measure
from rbstats.analysis.compare.sides import Sides
from rbstats.model.metrics import Metric
from rbstats.stats.power import runs_needed

TIME = Metric("time", "s", "lower")
TRIALS = 500
NOISES = {
    "normal": lambda rng, n, centre: centre * rng.normal(1, 0.05, n),
    "skewed": lambda rng, n, centre: centre * (0.95 + rng.exponential(0.05, n)),
    "tied": lambda rng, n, centre: np.round(centre * rng.normal(1, 0.05, n)),
}


def change(rng, noise, runs, ratio, paired=False):
    old, new = (batch_of("x", NOISES[noise](rng, runs, 20 * each)) for each in (1, ratio))
    pairs = list(zip(old.kept, new.kept, strict=True)) if paired else None
    return measure(Sides(old, new, pairs=pairs), TIME, 0.05)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_false_alarms_stay_within_alpha(noise, paired):
    rng = np.random.default_rng(1)
    alarms = np.mean([change(rng, noise, 10, 1, paired).p <= 0.05 for _ in range(TRIALS)])
    assert alarms <= 0.05 + simulation_error(0.05, TRIALS)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_intervals_cover_the_true_ratio(noise, paired):
    rng = np.random.default_rng(2)
    found = [change(rng, noise, 10, 1.1, paired) for _ in range(TRIALS)]
    covered = np.mean([each.low - 1e-9 <= 1.1 <= each.high + 1e-9 for each in found])
    assert covered >= 0.95 - simulation_error(0.95, TRIALS)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_runs_needed_gives_the_promised_power(noise, paired):
    rng = np.random.default_rng(3)
    pilot = NOISES[noise](rng, 5000, 20)
    spread = np.log(pilot).std(ddof=1) * (math.sqrt(2) if paired else 1)
    needed = runs_needed(spread, math.log(1.05), 0.05, paired=paired)
    found = [change(rng, noise, needed, 1.05, paired).p <= 0.05 for _ in range(TRIALS)]
    assert np.mean(found) >= 0.8 - simulation_error(0.8, TRIALS)
    assert needed <= 2 * math.ceil(2 * (2.8 * np.log(pilot).std() / math.log(1.05)) ** 2)


@pytest.mark.parametrize("paired_by", [None, "block"])
def test_compare_sizes_the_experiment_from_the_noise_it_saw(paired_by):
    old, new = np.random.default_rng(4).lognormal(0, 0.1, (2, 10))
    sides = batch_of("a", old, block=range(10)), batch_of("b", new, block=range(10))
    spread = np.log([old, new]).var(axis=1, ddof=1).mean() ** 0.5
    spread = np.log(new / old).std(ddof=1) if paired_by else spread
    found = rbstats.compare(*sides, paired_by=paired_by).to_dict()["comparisons"][0]
    assert found["runs_needed"] == runs_needed(spread, math.log(1.05), 0.05, paired=bool(paired_by))
