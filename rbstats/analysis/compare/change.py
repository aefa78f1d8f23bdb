"""One metric on two sides: the test, the size of the change, and its verdict."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.metrics import rounding_share
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats
from rbstats.stats import mann_whitney, signed_rank
from rbstats.stats.intervals import Interval, agree_with
from rbstats.stats.ranks import RankTest
from rbstats.stats.significance import significant

Verdict = Literal["better", "worse", "equivalent", "inconclusive", "too-few-runs"]
DECIDED = ("better", "worse")


@dataclass(frozen=True)
class Change:
    """Candidate against baseline. There is no ``ratio`` where a value is zero or less."""

    metric: Metric
    baseline_median: float
    candidate_median: float
    runs: tuple[int, int]
    test: RankTest
    smallest_p: float
    ratio: Interval | None
    difference: Interval
    noise: float | None  # The SD of one run's logarithm, or of one pair's log ratio.
    rounding: float  # The format's step, as a share of the typical value.

    def relative_bounds(self) -> tuple[float, float] | None:
        """The interval's ends as shares of the baseline: -0.02 is 2% less."""
        interval = self.ratio or self.difference
        if interval.low is None or interval.high is None:
            return None
        if self.ratio:
            return interval.low - 1, interval.high - 1
        scale = abs(self.baseline_median)

        def share(end: float) -> float:
            return end / scale if scale else math.copysign(math.inf, end) if end else 0.0

        return share(interval.low), share(interval.high)

    def verdict(self, p: float, smallest_p: float, alpha: float, margin: float) -> Verdict | None:
        """Both p-values are those after any adjustment."""
        if self.metric.direction is None:
            return None
        if significant(p, alpha):
            return (
                "better" if (self.test.sign > 0) == (self.metric.direction == "higher") else "worse"
            )
        if not significant(smallest_p, alpha):
            return "too-few-runs"
        bounds = self.relative_bounds()
        within = bounds is not None and max(map(abs, bounds)) <= margin * (1 + 1e-9)
        # Timings that are all zero are below the clock's resolution, not equal.
        resolved = self.rounding < margin and self.baseline_median != 0
        return "equivalent" if within and resolved else "inconclusive"


def measure(sides: Sides, metric: Metric, alpha: float) -> Change | None:
    """None where a side lacks the metric, or any run is too short for it."""
    old, new = sides.values(metric.name)
    some_lack_it = len(old) + len(new) < len(sides.runs)
    if not len(old) or not len(new):
        return None
    if some_lack_it and any(run.too_short_for(metric.name) for run in sides.runs):
        return None
    positive = min(old.min(), new.min()) > 0
    paired = sides.paired
    logs = (np.log(old), np.log(new)) if positive else None
    if paired:
        test = signed_rank.rank_test(_gaps(*logs, 1.0) if logs else _gaps(old, new, None))
    else:
        test = mann_whitney.rank_test(old, new)

    def interval(before: Floats, after: Floats) -> Interval:
        return agree_with(shift(before, after, alpha, paired=paired), test, alpha)

    return Change(
        metric,
        float(np.median(old)),
        float(np.median(new)),
        (len(old), len(new)),
        test,
        signed_rank.smallest_p(len(old)) if paired else mann_whitney.smallest_p(len(old), len(new)),
        interval(*logs).exp() if logs else None,
        interval(old, new),
        _noise(*logs, paired) if logs else None,
        rounding_share(metric.name, sides.both),
    )


def shift(old: Floats, new: Floats, alpha: float, *, paired: bool) -> Interval:
    """The Hodges-Lehmann estimate of new less old, by the test that suits the design."""
    return signed_rank.shift(new - old, alpha) if paired else mann_whitney.shift(old, new, alpha)


def _gaps(old: Floats, new: Floats, scale: float | None) -> Floats:
    """Differences, rid of the floating-point error that would hide their ties and zeros."""
    scale = scale or float(np.abs([old, new]).max()) or 1.0
    return np.round((new - old) / scale, 11)


def _noise(old: Floats, new: Floats, paired: bool) -> float | None:
    if min(len(old), len(new)) < 2:
        return None
    if paired:
        return float(np.std(new - old, ddof=1))
    return math.sqrt((np.var(old, ddof=1) + np.var(new, ddof=1)) / 2)
