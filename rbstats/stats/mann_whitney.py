"""The Mann-Whitney test, exact with ties, and the Hodges-Lehmann shift that inverts it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from rbstats.model.distribution import Distribution
from rbstats.model.units import Floats
from rbstats.stats.ranks import (
    Interval,
    RankTest,
    around_median,
    doubled_ranks,
    exact_cut,
    normal_cut,
    normal_two_sided,
    nth_sum,
    two_sided,
)

EXACT = "Mann-Whitney, exact"
APPROXIMATE = "Mann-Whitney, normal approximation"

_EXACT_PAIRS = 10_000  # 100 runs against 100.
# A handful of runs against thousands is where the normal approximation is poorest, so that
# case stays exact for as long as it takes no more than about this many additions.
_FEW_RUNS, _MOST_WORK = 10, 2 * 10**8


@dataclass(frozen=True)
class Overlap:
    """Two pools of timings. ``u`` counts the pairs in which the candidate's is the lower."""

    u: float
    p: float
    chance_lower: float


def rank_test(baseline: Floats, candidate: Floats) -> RankTest:
    """Two-sided: twice the smaller tail of U over every way to deal the values to the sides."""
    m, n = len(candidate), len(baseline)
    ranks, sizes = doubled_ranks(np.concatenate([candidate, baseline]))
    doubled_u = int(ranks[:m].sum()) - m * (m + 1)
    sign = int(np.sign(doubled_u - m * n))
    if m > n:
        m, n, doubled_u = n, m, 2 * m * n - doubled_u
    if len(sizes) == m + n and _is_exact(m, n):
        return RankTest(two_sided(_untied_chances(m, n), doubled_u // 2), sign, EXACT)
    if _is_exact(m, n, steps=int(np.minimum(sizes, m).sum())):
        chances = _tied_chances(m, n, tuple(sizes.tolist()))
        return RankTest(two_sided(chances, doubled_u), sign, EXACT)
    variance = _variance(m, n, sizes.astype(np.float64))
    p = normal_two_sided((doubled_u - m * n) / 2, variance)
    return RankTest(max(p, smallest_p(m, n)), sign, APPROXIMATE)


def shift(baseline: Floats, candidate: Floats, alpha: float) -> Interval:
    """The median of all candidate-less-baseline differences, with the shifts not rejected."""
    m, n = len(baseline), len(candidate)
    return around_median(partial(nth_sum, candidate, -baseline), m * n, *critical_cut(m, n, alpha))


def critical_cut(m: int, n: int, alpha: float) -> tuple[int, float]:
    """How many of the lowest values of U are rejected without ties, and the level attained."""
    m, n = sorted((m, n))
    if _is_exact(m, n):
        return exact_cut(np.cumsum(_untied_chances(m, n)), alpha)
    return normal_cut(m * n / 2, m * n * (m + n + 1) / 12, alpha)


def smallest_p(m: int, n: int) -> float:
    """The p-value when every run of one side beats every run of the other."""
    if min(m, n) > 500:
        return 1e-300
    return min(1.0, max(1e-300, 2 / math.comb(m + n, m)))


def overlap(baseline: Distribution, candidate: Distribution) -> Overlap:
    """Mann-Whitney on pooled timings, histograms included. It describes; it cannot decide."""
    values = np.union1d(baseline.values, candidate.values)
    old, new = (
        np.bincount(np.searchsorted(values, side.values), side.weights, len(values))
        for side in (baseline, candidate)
    )
    m, n = baseline.size, candidate.size
    u = float((old * (np.cumsum(new) - new / 2)).sum())
    if m * n <= _EXACT_PAIRS:
        p = rank_test(*(np.repeat(s.values, s.weights) for s in (baseline, candidate))).p
    else:
        p = normal_two_sided(u - m * n / 2, _variance(m, n, (old + new).astype(np.float64)))
    return Overlap(u, p, u / (m * n))


def _is_exact(m: int, n: int, steps: int = 100) -> bool:
    return m * n <= _EXACT_PAIRS or (m <= _FEW_RUNS and steps * m * m * n <= _MOST_WORK)


def _variance(m: int, n: int, tie_sizes: Floats) -> float:
    if len(tie_sizes) == 1:
        return 0.0
    total = m + n
    ties = float((tie_sizes**3 - tie_sizes).sum()) / (total * (total - 1))
    return m * n / 12 * (total + 1 - ties)


@lru_cache(maxsize=128)
def _untied_chances(m: int, n: int) -> Floats:
    """The distribution of U: the Gaussian binomial's coefficients, by symmetry from one half.

    The recurrence subtracts, so it runs on Python's integers rather than on floats.
    """
    half = m * n // 2 + 1
    ways = np.zeros(half + m, dtype=object)
    ways[0] = 1
    for i in range(1, m + 1):
        if n + i < len(ways):
            ways[n + i :] = ways[n + i :] - ways[: -(n + i)]  # Multiply by 1 - q^(n+i).
        whole = -(-half // i) * i
        ways[:whole] = ways[:whole].reshape(-1, i).cumsum(axis=0).ravel()  # Divide by 1 - q^i.
    lower = (ways[:half] / math.comb(m + n, m)).astype(np.float64)
    return np.concatenate([lower, lower[: m * n + 1 - half][::-1]])


@lru_cache(maxsize=32)
def _tied_chances(m: int, n: int, tie_sizes: tuple[int, ...]) -> Floats:
    """The distribution of 2U, dealing each group of equal values to the sides in turn."""
    # By how many values the first side holds. The fullest go first, so the sums can be in place.
    ways = [np.zeros(2 * held * n + 1) for held in range(m + 1)]
    ways[0][0], seen = 1.0, 0
    for size in tie_sizes:
        for held in reversed(range(max(0, seen - n), min(seen, m - 1) + 1)):
            others = seen - held
            counts = ways[held][: 2 * held * others + 1]
            for taken in range(max(1, size - (n - others)), min(size, m - held) + 1):
                gain = taken * (2 * others + size - taken)
                choices = float(math.comb(size, taken))
                target = ways[held + taken][gain : gain + len(counts)]
                target += counts * choices if choices > 1 else counts
        seen += size
    return ways[m] / float(math.comb(m + n, m))
