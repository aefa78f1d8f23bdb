"""The best of several samples: which others may be as good, and how good it really is."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rbstats.model.units import Floats
from rbstats.stats import mann_whitney
from rbstats.stats.mirrored import critical_t
from rbstats.stats.ranks import Interval, median_interval
from rbstats.stats.significance import significant

_FEWEST_FOR_AN_INTERVAL = 3


def count_contenders(ranked: Sequence[Floats], sign: int, alpha: float) -> int:
    """How many of the samples, ranked from the best median, may truly be the best.

    ``sign`` is 1 where lower is better. A sample is ruled out only with all that rank below it,
    so that the answer never passes over one that a ranking shows higher.
    """
    level = _level(len(ranked), alpha)
    for count in range(len(ranked), 1, -1):
        test = mann_whitney.rank_test(ranked[0], ranked[count - 1])
        if test.sign != sign or not significant(test.p, level):
            return count
    return 1


def surely_behind(samples: Sequence[Floats], alpha: float) -> list[bool]:
    """Which of these positive samples are surely below the highest, when each has few values.

    Ranks would need five of each. So the noise is pooled, as a share of each one's mean.
    """
    logs = [np.log(each) for each in samples]
    if (freedom := sum(len(each) - 1 for each in logs)) < 2:
        return [False] * len(logs)
    variance = sum(each.var() * len(each) for each in logs) / freedom
    best, t = max(logs, key=np.mean), critical_t(freedom, _level(len(logs), alpha))
    return [
        bool(best.mean() - each.mean() > t * math.sqrt(variance * (1 / len(best) + 1 / len(each))))
        for each in logs
    ]


def can_rule_out(ranked: Sequence[Floats], alpha: float) -> bool:
    """Whether the samples are large enough for any to be told from the best."""
    level = _level(len(ranked), alpha)
    smallest = (mann_whitney.smallest_p(len(ranked[0]), len(each)) for each in ranked[1:])
    return any(significant(p, level) for p in smallest)


def _level(samples: int, alpha: float) -> float:
    """One-sided and Bonferroni-adjusted: the true best is lost at most alpha of the time."""
    return min(2 * alpha / max(samples - 1, 1), 0.5)


def winners_interval(values: Floats, among: int, sign: int, alpha: float) -> Interval:
    """The median of a sample that was picked as the best of ``among``, with its interval.

    Picking favours a lucky sample. So the end that bounds how bad it may really be must hold for
    all the samples at once, and gets only its share of the error. The other end is the usual one.
    """
    if len(values) < _FEWEST_FOR_AN_INTERVAL:
        return median_interval(values, alpha)
    low_alpha, high_alpha = (alpha, alpha / among) if sign > 0 else (alpha / among, alpha)
    low, high = _ends(values, low_alpha)[0], _ends(values, high_alpha)[1]
    return Interval(float(np.median(values)), low, high, 1 - alpha)


def _ends(values: Floats, alpha: float) -> tuple[float, float]:
    """By ranks where there are enough values. Else by Student's t, and at least their range."""
    ranks = median_interval(values, alpha)
    assert ranks.low is not None and ranks.high is not None and ranks.confidence is not None
    if significant(1 - ranks.confidence, alpha):
        return ranks.low, ranks.high
    positive = values.min() > 0
    scaled = np.log(values) if positive else values
    # Half of the usual error: a disturbed run is slow, never quick, and t assumes no such skew.
    reach = critical_t(len(values) - 1, alpha / 2) * scaled.std(ddof=1) / math.sqrt(len(values))
    ends = scaled.mean() + np.array([-reach, reach])
    low, high = np.exp(ends.clip(-700, 700)) if positive else ends
    return min(float(low), ranks.low), max(float(high), ranks.high)
