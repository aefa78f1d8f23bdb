"""One metric on two sides: the test, the size of the change, and its verdict."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import Literal

import numpy as np

from rbstats.analysis.compare.sides import Sample, Sides
from rbstats.analysis.metrics import rounding_share
from rbstats.model import numbers
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats
from rbstats.stats import diagnostics, mann_whitney, signed_rank
from rbstats.stats.intervals import Interval, agree_with
from rbstats.stats.ranks import RankTest
from rbstats.stats.significance import significant

Verdict = Literal["better", "worse", "equivalent", "inconclusive", "too-few-runs"]
DECIDED = ("better", "worse")


@dataclass(frozen=True, eq=False)
class Change:
    """Candidate against baseline. There is no ``ratio`` where a value is zero or less."""

    metric: Metric
    sample: Sample
    level: float  # Of its test and its interval.
    baseline_median: float
    candidate_median: float
    test: RankTest
    smallest_p: float
    only_describes: bool  # Whether its runs are stretches of a log, which give no interval.
    noise: float | None  # The SD of one run's logarithm, or of one pair's log ratio.
    rounding: float  # The format's step, as a share of the typical value.

    @cached_property
    def ratio(self) -> Interval | None:
        return self._interval(self.sample.on_log_scale()).exp() if self.sample.is_positive else None

    @cached_property
    def difference(self) -> Interval:
        return self._interval(self.sample)

    def _interval(self, sample: Sample) -> Interval:
        found = shift(sample.old, sample.new, self.level, paired=sample.paired)
        return (
            Interval(found.estimate)
            if self.only_describes
            else agree_with(found, self.test, self.level)
        )

    @property
    def runs(self) -> tuple[int, int]:
        return len(self.sample.old), len(self.sample.new)

    @property
    def can_decide(self) -> bool:
        """Whether there are runs enough for any outcome to be significant."""
        return significant(self.smallest_p, self.level)

    @property
    def share(self) -> float:
        """The change as a share of the baseline: -0.02 is 2% less."""
        return (
            self.ratio.estimate - 1
            if self.ratio
            else self._of_the_baseline(self.difference.estimate)
        )

    def in_figures(self) -> str:
        if self.ratio:
            return numbers.change(self.ratio.estimate)
        return numbers.signed_quantity(self.difference.estimate, self.metric.unit)

    def interval_in_figures(self) -> str:
        if self.ratio:
            return numbers.change_range(self.ratio.low, self.ratio.high)
        gap = self.difference
        like, ends = gap.estimate or self.baseline_median, (gap.low, gap.high)
        words = [
            numbers.signed_quantity(x, self.metric.unit, like=like) for x in ends if x is not None
        ]
        return " to ".join(words) or numbers.MISSING

    def relative_bounds(self) -> tuple[float, float] | None:
        """The interval's ends as shares of the baseline."""
        interval = self.ratio or self.difference
        if interval.low is None or interval.high is None:
            return None
        if self.ratio:
            return interval.low - 1, interval.high - 1
        return self._of_the_baseline(interval.low), self._of_the_baseline(interval.high)

    def _of_the_baseline(self, gap: float) -> float:
        if self.baseline_median:
            return gap / abs(self.baseline_median)
        return math.copysign(math.inf, gap) if gap else 0.0

    def verdict(self, p: float, margin: float) -> Verdict | None:
        """``p`` is the one after any adjustment."""
        if self.metric.direction is None:
            return None
        if significant(p, self.level):
            return (
                "better" if (self.test.sign > 0) == (self.metric.direction == "higher") else "worse"
            )
        if not self.can_decide:
            return "too-few-runs"
        bounds = self.relative_bounds()
        within = bounds is not None and max(map(abs, bounds)) <= margin * (1 + 1e-9)
        # Timings that are all zero are below the clock's resolution, not equal.
        resolved = self.rounding < margin and self.baseline_median != 0
        return "equivalent" if within and resolved else "inconclusive"


def measure(sides: Sides, metric: Metric, alpha: float) -> Change | None:
    """None where a side lacks the metric, or any run is too short for it."""
    sample = sides.sample(metric.name)
    old, new = sample.old, sample.new
    some_lack_it = len(old) + len(new) < len(sides.runs)
    if not len(old) or not len(new):
        return None
    if some_lack_it and any(run.too_short_for(metric.name) for run in sides.runs):
        return None
    paired = sides.paired
    logs = (np.log(old), np.log(new)) if sample.is_positive else None
    if paired:
        test = signed_rank.rank_test(_gaps(*logs, 1.0) if logs else _gaps(old, new, None))
        smallest_p = signed_rank.smallest_p(len(old))
    else:
        test, smallest_p = (
            mann_whitney.rank_test(old, new),
            mann_whitney.smallest_p(len(old), len(new)),
        )
    if only_describes := any(run.measured.window for run in sides.runs):
        test, smallest_p = replace(test, p=1.0), 1.0

    return Change(
        metric,
        sample,
        alpha,
        median(old.tolist()),
        median(new.tolist()),
        test,
        smallest_p,
        only_describes,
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
    """Without the runs that were plainly disturbed, which would ask for hundreds more."""
    if min(len(old), len(new)) < 2:
        return None
    each = [new - old] if paired else [old, new]
    variances = [np.delete(logs, diagnostics.outliers(logs)).var(ddof=1) for logs in each]
    return math.sqrt(np.mean(variances))
