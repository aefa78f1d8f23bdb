"""Small pieces that the tests share. They avoid SciPy, which takes a second to import."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats

_TIE_BITS = 40  # About 12 digits.


@dataclass(frozen=True)
class RankTest:
    """A two-sided test. ``sign`` is +1 where the candidate's values tend to be larger."""

    p: float
    sign: int
    method: str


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


def significant(p: float, alpha: float) -> bool:
    """``p <= alpha``, unmoved by the last bit of an exact p such as 2/40."""
    return p <= alpha * (1 + 1e-12)


def normal_tail(z: float) -> float:
    return 0.5 * math.erfc(z / math.sqrt(2))


def normal_quantile(share: float) -> float:
    return NormalDist().inv_cdf(share)


def snap(values: Floats) -> Floats:
    """Merge values that differ only by floating-point error, so that they rank as ties."""
    order = np.argsort(values, kind="stable")
    ascending = values[order]
    fresh = np.diff(ascending, prepend=-np.inf) > np.abs(ascending) * 2.0**-_TIE_BITS
    merged = np.empty(len(values))
    merged[order] = ascending[fresh][np.cumsum(fresh) - 1]
    return merged


def doubled_ranks(values: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Twice each value's mid-rank, which is a whole number, and the sizes of the tie groups."""
    _, group, sizes = np.unique(snap(values), return_inverse=True, return_counts=True)
    return (2 * np.cumsum(sizes) - sizes + 1)[group], sizes


def two_sided(chances: Floats, observed: int) -> float:
    """Twice the smaller tail of a discrete distribution, at most 1."""
    smaller = min(chances[: observed + 1].sum(), chances[observed:].sum())
    return min(1.0, 2 * float(smaller))


def normal_two_sided(distance: float, variance: float) -> float:
    """The normal approximation for a rank statistic, with a continuity correction."""
    if variance <= 0:
        return 1.0
    return min(1.0, 2 * normal_tail((abs(distance) - 0.5) / math.sqrt(variance)))


def exact_cut(cumulative: Floats, alpha: float) -> tuple[int, float]:
    """How many of a statistic's lowest outcomes are rejected, and the level that attains."""
    cut = int(np.searchsorted(2 * cumulative, alpha * (1 + 1e-12), side="right"))
    return cut, 2 * float(cumulative[cut - 1]) if cut else 0.0


def normal_cut(mean: float, variance: float, alpha: float) -> tuple[int, float]:
    """:func:`exact_cut` under the normal approximation."""
    reach = normal_quantile(1 - alpha / 2) * math.sqrt(variance)
    cut = max(0, math.floor(mean - 0.5 - reach) + 1)
    return cut, normal_two_sided(mean - (cut - 1), variance) if cut else 0.0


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


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, min(1.0, (len(p_values) - done) * p_values[index]))
        adjusted[index] = largest
    return adjusted


def median_interval(values: Floats, alpha: float) -> Interval:
    """The median, with the sign test's interval (six values are needed at 95%)."""
    n, ascending = len(values), np.sort(values)
    if n <= 1000:
        cumulative = np.cumsum([math.comb(n, k) / 2**n for k in range(n // 2 + 1)])
        cut, level = exact_cut(cumulative, alpha)
    else:
        cut, level = normal_cut(n / 2, n / 4, alpha)
    median = float(np.median(ascending))
    if not cut:
        return Interval(median)
    return Interval(median, float(ascending[cut - 1]), float(ascending[-cut]), 1 - level)


def median_range(values: Floats, alpha: float = 0.05) -> Interval:
    """As :func:`median_interval`, but three to five values give their range and its confidence."""
    found = median_interval(values, alpha)
    if found.low is not None or len(values) < 3:
        return found
    ends = float(values.min()), float(values.max())
    return Interval(found.estimate, *ends, 1 - 2.0 ** (1 - len(values)))
