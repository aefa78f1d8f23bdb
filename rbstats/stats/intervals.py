"""Intervals whose ends are order statistics."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rbstats.model.units import Floats
from rbstats.stats.ranks import RankTest, exact_cut, normal_cut
from rbstats.stats.significance import significant


@dataclass(frozen=True)
class Interval:
    """An estimate and its interval, whose ends are None where the sample is too small."""

    estimate: float
    low: float | None = None
    high: float | None = None
    confidence: float | None = None  # What the ranks achieve: at least what was asked for.

    def exp(self) -> Interval:
        """From a difference of logarithms to a ratio."""
        if self.low is None or self.high is None:
            return Interval(math.exp(self.estimate))
        ends = math.exp(self.low), math.exp(self.high)
        return Interval(math.exp(self.estimate), *ends, self.confidence)


def around_median(
    nth: Callable[[list[int]], Sequence[float]], count: int, cut: int, level: float
) -> Interval:
    """The median of ``count`` values, and what remains without ``cut`` - 1 at either end.

    ``nth`` gives the values at positions in ascending order; ``level`` is what the cut attains.
    """
    found = nth([(count - 1) // 2, count // 2, *([cut - 1, count - cut] if cut else [])])
    median = (found[0] + found[1]) / 2
    return Interval(median, found[2], found[3], 1 - level) if cut else Interval(median)


def agree_with(interval: Interval, test: RankTest, alpha: float) -> Interval:
    """Make an interval for a shift agree with the test about zero.

    The ends come from the critical value for untied data. Ties change the test's null
    distribution, so on rare occasions an end lies on the wrong side of zero: it moves to zero.
    """
    low, high = interval.low, interval.high
    if low is None or high is None:
        return interval
    if not significant(test.p, alpha):
        low, high = min(low, 0.0), max(high, 0.0)
    elif test.sign > 0:
        low = max(low, min(0.0, interval.estimate))
    else:
        high = min(high, max(0.0, interval.estimate))
    return Interval(interval.estimate, low, high, interval.confidence)


def median_interval(values: Floats, alpha: float = 0.05) -> Interval:
    """The median, with the sign test's interval.

    That needs six values at 95%, so three to five give their range, and its lower confidence.
    """
    n, ascending = len(values), np.sort(values)
    if n <= 1000:
        cumulative = np.cumsum([math.comb(n, k) / 2**n for k in range(n // 2 + 1)])
        cut, level = exact_cut(cumulative, alpha)
    else:
        cut, level = normal_cut(n / 2, n / 4, alpha)
    if not cut and n >= 3:
        cut, level = 1, 2.0 ** (1 - n)
    return around_median(lambda at: [float(ascending[i]) for i in at], n, cut, level)
