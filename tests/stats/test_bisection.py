"""The search among commits, on simulated blocks."""

import numpy as np
import pytest
from helpers import ROOT
from scipy import integrate

from rbstats.stats import bisection
from rbstats.stats.bisection import Block, Posterior, Span


@pytest.fixture
def simulated(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from bisect_accuracy import Simulated

    return Simulated


def pair(old, new, *gaps):
    return [Block(Span(old, new), gap, order) for gap, order in zip(gaps, (1, -1), strict=True)]


def test_the_odds_are_those_of_integrating_out_the_size_and_the_noise(monkeypatch):
    monkeypatch.setattr(bisection, "_CHANCE_OF_TWO", 0)
    monkeypatch.setattr(bisection, "_LEAST_NOISE", 0)
    blocks = [*pair(0, 2, 1.3, 0.9), *pair(0, 2, 0.6, 1.2), *pair(0, 1, 0.7, 0.1)]
    gaps, orders = np.array([(each.gap, each.order) for each in blocks]).T
    residuals = gaps - orders * np.mean(gaps * orders)  # Which takes one degree of freedom.

    def evidence(expected):
        def density(size, sd):
            return np.exp(-np.sum((residuals - size * expected) ** 2) / 2 / sd**2) / sd**5 / sd

        return integrate.dblquad(density, 0.02, 12, -30, 30, epsabs=1e-5, epsrel=1e-5)[0]

    first, second = evidence(np.ones(6)), evidence(np.array([1, 1, 1, 1, 0, 0]))
    assert Posterior(blocks).chance(Span(0, 1)) == pytest.approx(first / (first + second), 1e-3)


def test_it_finds_a_step_and_leaves_a_flat_range_alone(simulated):
    rng = np.random.default_rng(7)
    benches = [simulated(rng, [0.05], 0.02) for _ in range(100)]
    found = [(bench.search()[0], bench.places[0]) for bench in benches]
    assert sum(span == (place - 1, place) for span, place in found) >= 95
    assert sum(simulated(rng, [], 0.02).search()[0] is not None for _ in range(100)) <= 2


@pytest.mark.parametrize("step", [0.2, -0.2])
def test_one_wrong_answer_does_not_lead_it_astray(simulated, step):
    for seed in range(20):
        bench = simulated(np.random.default_rng(seed), [step], 0.01)
        (place,), whole = bench.places, bench.levels[-1]
        bench.until_decided(Span(0, 64), lambda _: False)
        bench.blocks += pair(0, 32, *[whole * (place > 32)] * 2)
        assert bench.search()[0] == (place - 1, place)


def test_of_two_steps_it_names_one_and_places_the_other(simulated):
    for seed in range(20):
        bench = simulated(np.random.default_rng(seed), [0.2, 0.3], 0.01)
        span, rest = bench.search()
        (other,) = set(bench.places) - {span.new}
        assert any(each.old < other <= each.new for each in rest)


def test_the_span_holds_the_step_whichever_commits_are_broken(simulated):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        bench = simulated(rng, [0.2], 0.01, broken=rng.integers(1, 64, 25))
        (place,), works = bench.places, set(range(65)) - bench.unbootable
        around = max(x for x in works if x < place), min(x for x in works if x >= place)
        assert bench.search() == (around, [])
