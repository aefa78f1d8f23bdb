"""Student's t for pairs that were recorded in mirrored sets.

Whatever a side gains by booting or answering first, it gains in every pair that has that order. So
the pairs are grouped by the baseline's position. The estimate is the average of the groups' means,
in which the gain cancels, and the noise is taken within the groups, where it does not show. Long
groups are trimmed (Yuen's method), so that one disturbed block does not hold up the answer.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbstats.model.units import Floats
from rbstats.stats.ranks import Interval, RankTest

METHOD = "paired t-test, less the effect of the order"

_FEWEST_PAIRS = 6  # Fewer agree in sign over 5% of the time, which t takes for proof if they tie.
_TRIM_ONE_IN = 8  # From each end of a group.


def fewest_pairs(set_size: int) -> int:
    """The first whole number of sets that can be tested."""
    return set_size * max(2, math.ceil(_FEWEST_PAIRS / set_size))


@dataclass(frozen=True)
class Fit:
    estimate: float
    error: float
    freedom: int

    def test(self) -> RankTest:
        from scipy.special import stdtr

        t = abs(self.estimate) / self.error if self.error else math.inf if self.estimate else 0.0
        return RankTest(2 * float(stdtr(self.freedom, -t)), int(np.sign(self.estimate)), METHOD)

    def interval(self, level: float) -> Interval:
        reach = critical_t(self.freedom, level) * self.error
        return Interval(self.estimate, self.estimate - reach, self.estimate + reach, 1 - level)


def critical_t(freedom: int, level: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, level / 2))


def fit(differences: Floats, positions: Sequence[int], step: float = 0.0) -> Fit:
    """``step`` is that to which the values were rounded, and so the least noise that they have."""
    means, sizes, squares = [], [], 0.0
    for position in set(positions):
        group = np.sort(differences[np.equal(positions, position)])
        cut = len(group) // _TRIM_ONE_IN
        kept = group[cut : len(group) - cut]
        means.append(kept.mean())
        sizes.append(len(kept))
        squares += np.clip(group, kept[0], kept[-1]).var() * len(group)
    freedom = sum(sizes) - len(sizes)
    variance = max(squares / freedom, step**2 / 6)
    error = math.sqrt(variance * sum(1 / size for size in sizes)) / len(sizes)
    return Fit(float(np.mean(means)), error, freedom)
