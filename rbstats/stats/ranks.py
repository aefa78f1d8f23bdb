"""What the rank tests share: ties, tails and critical values."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats.significance import normal_quantile, normal_tail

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
