"""Wilcoxon's signed-rank test for paired runs, exact with ties, and the shift that inverts it."""

from __future__ import annotations

from functools import lru_cache, partial

import numpy as np

from rbstats.model.units import Floats
from rbstats.stats.ranks import (
    Interval,
    RankTest,
    around_median,
    doubled_ranks,
    exact_cut,
    normal_cut,
    normal_two_sided,
    nth_walsh_average,
    two_sided,
)

EXACT = "Wilcoxon signed-rank, exact"
APPROXIMATE = "Wilcoxon signed-rank, normal approximation"

_EXACT_PAIRS = 200


def rank_test(differences: Floats) -> RankTest:
    """Two-sided, over every choice of signs. Pairs that do not differ are left out."""
    differences = differences[differences != 0]
    if not len(differences):
        return RankTest(1.0, 0, EXACT)
    ranks, _ = doubled_ranks(np.abs(differences))
    positive, total = int(ranks[differences > 0].sum()), int(ranks.sum())
    sign = int(np.sign(2 * positive - total))
    if len(ranks) <= _EXACT_PAIRS:
        chances = _chances(tuple(sorted(ranks.tolist())))
        return RankTest(two_sided(chances, positive), sign, EXACT)
    variance = float((ranks.astype(np.float64) ** 2).sum()) / 16
    p = normal_two_sided(positive / 2 - total / 4, variance)
    return RankTest(max(p, smallest_p(len(ranks))), sign, APPROXIMATE)


def shift(differences: Floats, alpha: float) -> Interval:
    """The median of the Walsh averages, with the shifts that the test does not reject."""
    n, nth = len(differences), partial(nth_walsh_average, differences)
    return around_median(nth, n * (n + 1) // 2, *critical_cut(n, alpha))


def critical_cut(pairs: int, alpha: float) -> tuple[int, float]:
    """How many of the lowest rank sums are rejected without ties, and the level attained."""
    if pairs <= _EXACT_PAIRS:
        return exact_cut(np.cumsum(_chances(tuple(range(1, pairs + 1)))), alpha)
    mean = pairs * (pairs + 1) / 4
    return normal_cut(mean, mean * (2 * pairs + 1) / 6, alpha)


def smallest_p(pairs: int) -> float:
    """The p-value when every pair points the same way."""
    return min(1.0, 2.0 ** (1 - min(pairs, 1000)))


@lru_cache(maxsize=128)
def _chances(ranks: tuple[int, ...]) -> Floats:
    """The distribution of the sum of a random subset of the ranks."""
    chances = np.zeros(sum(ranks) + 1)
    chances[0] = 1.0
    for rank in ranks:
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return chances
