"""The rank tests and their intervals, against enumeration and SciPy."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rbstats.model.distribution import Distribution, pooled_percentiles
from rbstats.stats import diagnostics, mann_whitney, signed_rank
from rbstats.stats import ranks as pairwise
from rbstats.stats.ranks import median_interval
from rbstats.stats.significance import holm

tied = st.lists(st.integers(0, 5), min_size=1, max_size=6).map(lambda x: np.array(x, float))


def twice_the_smaller_tail(outcomes, observed):
    outcomes = np.array(outcomes)
    return min(1, 2 * min((outcomes <= observed).mean(), (outcomes >= observed).mean()))


@given(tied, tied)
def test_mann_whitney_agrees_with_full_enumeration(a, b):
    ranks = stats.rankdata(np.r_[a, b])
    sums = [sum(chosen) for chosen in combinations(ranks, len(b))]
    expected = twice_the_smaller_tail(sums, ranks[len(a) :].sum())
    assert mann_whitney.rank_test(a, b).p == pytest.approx(expected)
    assert mann_whitney.rank_test(b, a).p == pytest.approx(expected)


@given(st.lists(st.integers(-3, 3).filter(bool), min_size=1, max_size=9))
def test_signed_rank_agrees_with_full_enumeration(differences):
    differences = np.array(differences, float)
    ranks = stats.rankdata(np.abs(differences))
    sums = [ranks @ signs for signs in product((0, 1), repeat=len(ranks))]
    expected = twice_the_smaller_tail(sums, ranks[differences > 0].sum())
    assert signed_rank.rank_test(differences).p == pytest.approx(expected)


@pytest.mark.parametrize(
    ("m", "n", "method"), [(12, 12, "exact"), (40, 25, "exact"), (300, 200, "asymptotic")]
)
def test_mann_whitney_agrees_with_scipy(m, n, method):
    rng = np.random.default_rng(m)
    a, b = rng.normal(size=m), rng.normal(0.3, size=n)
    if method == "asymptotic":
        a, b = a.round(1), b.round(1)
    expected = stats.mannwhitneyu(a, b, method=method).pvalue
    assert mann_whitney.rank_test(a, b).p == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_the_interval_is_the_shifts_that_the_test_keeps(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=7), rng.normal(size=9)
    found = mann_whitney.shift(a, b, 0.05)
    assert found.estimate == pytest.approx(np.median(np.subtract.outer(b, a)))
    for end, outwards in ((found.low, -1e-7), (found.high, 1e-7)):
        assert stats.mannwhitneyu(a, b - end - outwards, method="exact").pvalue <= 0.05
        assert stats.mannwhitneyu(a, b - end + outwards, method="exact").pvalue > 0.05


@given(st.integers(0, 2**32), st.integers(1, 400), st.integers(1, 400), st.sampled_from([0, 1, 15]))
def test_order_statistics_of_sums_are_those_of_a_full_sort(seed, m, n, digits):
    rng = np.random.default_rng(seed)
    a, b = (rng.standard_cauchy(size).round(digits) for size in (m, n))
    sums = np.sort(np.add.outer(a, b), axis=None)
    averages = np.sort(np.add.outer(a, a)[np.triu_indices(m)] / 2)
    for every, select in (
        (sums, lambda at: pairwise.nth_sum(a, b, at)),
        (averages, lambda at: pairwise.nth_walsh_average(a, at)),
    ):
        at = [0, len(every) // 2, int(rng.integers(len(every))), len(every) - 1]
        assert select(at) == pytest.approx(every[at], rel=1e-12, abs=1e-12)


def test_equal_values_have_a_shift_of_exactly_zero():
    same = np.full(300, 0.1)
    assert pairwise.nth_sum(same, -same, [0, 45_000, 89_999]) == [0, 0, 0]


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(1, 9)), min_size=1, max_size=20))
def test_a_histogram_has_the_percentiles_of_its_expansion(pairs):
    values, counts = np.array(pairs).T
    levels = [0, 10, 50, 99.9, 100]
    expected = np.percentile(np.repeat(values, counts), levels)
    assert Distribution.of(values, counts).percentiles(levels) == pytest.approx(expected)


@pytest.mark.parametrize("size", [6, 7, 20, 101, 1000])
def test_the_interval_of_a_median_is_scipys(size):
    values = np.random.default_rng(size).normal(size=size)
    found = median_interval(values)
    assert found.estimate == np.median(values) and found.confidence >= 0.95
    assert (found.low, found.high) == tuple(stats.quantile_test(values).confidence_interval())


def test_a_few_values_give_their_range_and_its_true_confidence():
    found = median_interval(np.array([3.0, 1.0, 2.0, 9.0]))
    assert (found.low, found.high) == (1, 9)
    assert found.confidence == 1 - 2 * stats.binom.pmf(0, 4, 0.5)
    assert median_interval(np.array([1.0, 2.0])).low is None


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])


@given(st.integers(0, 12), st.integers(1, 12), st.integers(0, 12), st.integers(1, 12))
def test_fisher_agrees_with_scipy(a, b, c, d):
    expected = stats.fisher_exact([[a, b], [c, d]]).pvalue
    assert diagnostics.fisher_exact(a, a + b, c, c + d) == pytest.approx(expected)


@given(
    st.integers(0, 2**32),
    st.lists(st.sampled_from([1, 2, 7, 3000]), min_size=1, max_size=6),
    st.lists(st.sampled_from([0, 100]) | st.floats(0, 100), min_size=1, max_size=20),
    st.sampled_from([0, 9]),
)
def test_pooled_percentiles_are_numpys(seed, sizes, levels, digits):
    rng = np.random.default_rng(seed)
    parts = [rng.lognormal(size=size).round(digits) for size in sizes]
    every = np.concatenate(parts)
    when_sorted = Distribution.of(every).percentiles(levels)
    assert when_sorted == pytest.approx(np.percentile(every, levels))
    assert (pooled_percentiles(parts, levels) == when_sorted).all()
    assert (np.concatenate(parts) == every).all()
