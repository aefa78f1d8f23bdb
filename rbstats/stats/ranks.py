"""What the rank tests share: ties, tails, critical values, and intervals from order statistics."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats.significance import normal_quantile, normal_tail, significant

_TIE_BITS = 40  # About 12 digits.


@dataclass(frozen=True)
class RankTest:
    """A two-sided test. ``sign`` is +1 where the candidate's values tend to be larger."""

    p: float
    sign: int
    method: str


def _snap(values: Floats) -> Floats:
    """Merge values that differ only by floating-point error, so that they rank as ties."""
    order = np.argsort(values, kind="stable")
    ascending = values[order]
    fresh = np.diff(ascending, prepend=-np.inf) > np.abs(ascending) * 2.0**-_TIE_BITS
    merged = np.empty(len(values))
    merged[order] = ascending[fresh][np.cumsum(fresh) - 1]
    return merged


def doubled_ranks(values: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Twice each value's mid-rank, which is a whole number, and the sizes of the tie groups."""
    _, group, sizes = np.unique(_snap(values), return_inverse=True, return_counts=True)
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


_MOST_HELD = 8_000
_MOST_HALVINGS = 64  # Sums that are still together after this many are ties.


def nth_sum(first: Floats, second: Floats, positions: Sequence[int]) -> list[float]:
    """Of every ``first[i] + second[j]`` in ascending order, those at the positions (from 0)."""
    rows, columns = sorted((np.sort(first), np.sort(second)), key=len)
    return _select(rows, columns, np.zeros(len(rows), np.intp), positions)


def nth_walsh_average(values: Floats, positions: Sequence[int]) -> list[float]:
    """Likewise for every ``(values[i] + values[j]) / 2`` with ``i <= j``."""
    halves = np.sort(values) / 2
    return _select(halves, halves, np.arange(len(halves)), positions)


def _select(
    rows: Floats, columns: Floats, first: NDArray[np.intp], positions: Sequence[int]
) -> list[float]:
    """Row ``i`` has the sums ``rows[i] + columns[first[i]:]``. Both arrays ascend."""
    ends = np.full(len(rows), len(columns))
    if (ends - first).sum() <= _MOST_HELD:
        return [float(x) for x in np.sort(_sums(rows, columns, first, ends))[list(positions)]]

    def nth(position: int) -> float:
        """Halve the range of values, and with it each row's stretch of sums, until few remain."""
        low, high, start, stop = rows[0] + columns[0], rows[-1] + columns[-1], first, ends
        for _ in range(_MOST_HALVINGS):
            if (stop - start).sum() <= _MOST_HELD:
                held = np.sort(_sums(rows, columns, start, stop))
                return float(held[position - (start - first).sum()])
            middle = (low + high) / 2
            reach = np.maximum(columns.searchsorted(middle - rows, side="right"), first)
            if (reach - first).sum() > position:
                high, stop = middle, reach
            else:
                low, start = middle, reach
        row = int(np.argmax(stop > start))
        return float(rows[row] + columns[start[row]])

    return [nth(position) for position in positions]


def _sums(rows: Floats, columns: Floats, start: NDArray[np.intp], stop: NDArray[np.intp]) -> Floats:
    """Every ``rows[i] + columns[start[i]:stop[i]]``, end to end."""
    sizes = stop - start
    column = np.arange(sizes.sum()) + (stop - sizes.cumsum()).repeat(sizes)
    return np.asarray(rows.repeat(sizes) + columns[column], dtype=np.float64)
