"""One metric on two sides: the test, the size of the change, and its verdict among others."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from statistics import median
from typing import Literal, TypeVar

import numpy as np

from rbstats.analysis.compare.sides import Sample, Sides
from rbstats.analysis.inputs import Criteria
from rbstats.analysis.result import Entry
from rbstats.model.metrics import Metric
from rbstats.model.run import Measurement, Run
from rbstats.model.units import Direction, Floats
from rbstats.stats import mann_whitney, mirrored, signed_rank
from rbstats.stats.ranks import Interval, RankTest, agree_with
from rbstats.stats.significance import Member, holm, significant, step_down

Verdict = Literal["better", "worse", "equivalent", "inconclusive", "too-few-runs", "not-comparable"]
DECIDED = ("better", "worse")

# With more, rank tests reach any p that Holm's adjustment asks for, as t does with any number.
_MANY_RUNS = 500


@dataclass(frozen=True, eq=False, repr=False)
class Change(Entry):
    """One metric on both sides.

    ``ratio`` is the candidate over the baseline, and ``low`` and ``high`` are its interval; there
    is none where a value is zero or less. ``difference`` is the same in the metric's ``unit``.
    ``p`` is its own test's, and ``p_adjusted``, which allows for the other tests, gives the
    ``verdict``.
    """

    definition: Metric = field(repr=False)
    sample: Sample = field(repr=False)
    level: float = field(repr=False)  # Of its test and its interval.
    can_decide: bool = field(repr=False)  # Whether any outcome could have been significant.
    metric: str
    unit: str | None
    direction: Direction | None
    baseline_runs: int
    candidate_runs: int
    baseline_median: float
    candidate_median: float
    difference: float
    difference_low: float | None
    difference_high: float | None
    ratio: float | None
    low: float | None
    high: float | None
    confidence: float | None
    method: str
    p: float
    p_adjusted: float
    verdict: Verdict | None

    @property
    def share(self) -> float:
        """The change as a share of the baseline: -0.02 is 2% less."""
        return self.ratio - 1 if self.ratio else self._of_the_baseline(self.difference)

    @property
    def worse_by(self) -> float:
        return self.definition.sign * self.share

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The interval's ends as shares of the baseline."""
        if self.low is not None and self.high is not None:
            return self.low - 1, self.high - 1
        low, high = self.difference_low, self.difference_high
        if low is None or high is None:
            return None
        return self._of_the_baseline(low), self._of_the_baseline(high)

    def moved(self, margin: float) -> bool:
        """Whether it surely changed, and by enough to mention: half the margin."""
        return self.verdict in DECIDED and abs(self.share) >= margin / 2

    @property
    def looks_changed(self) -> bool:
        """Not confirmed, yet worth a look: large, and significant by itself or beyond testing."""
        if self.verdict == "too-few-runs":
            return abs(self.share) >= 0.2
        is_large = self.verdict != "not-comparable" and abs(self.share) >= 0.1
        return is_large and significant(self.p, self.level)

    def _of_the_baseline(self, gap: float) -> float:
        if self.baseline_median:
            return gap / abs(self.baseline_median)
        return math.copysign(math.inf, gap) if gap else 0.0


_Change = TypeVar("_Change", bound=Change)


def without_a_gain(change: _Change) -> _Change:
    """For a side that lost many runs. Those that survive may be the lucky ones."""
    return replace(change, verdict="not-comparable") if change.verdict == "better" else change


def measure(
    sides: Sides,
    metric: Metric,
    level: float,
    measurements: Mapping[Run, Measurement] | None = None,
) -> Change | None:
    """The change, not yet judged. None where a side lacks the metric, or a run is too short for it.

    ``measurements`` are values that the runs do not hold as a metric, such as one endpoint's mean.
    """
    sample = sides.sample(metric.name if measurements is None else measurements)
    old, new = sample.old, sample.new
    if not len(old) or not len(new):
        return None
    some_lack_it = measurements is None and len(old) + len(new) < len(sides.runs)
    if some_lack_it and any(run.too_short_for(metric.name) for run in sides.runs):
        return None
    test = _test(sample)
    smallest_p = (
        signed_rank.smallest_p(len(old))
        if sample.paired
        else mann_whitney.smallest_p(len(old), len(new))
    )

    def interval(scaled: Sample) -> Interval:
        if scaled.positions:
            found = _fit(scaled, are_logs=scaled is not sample).interval(level)
        else:
            found = shift(scaled.old, scaled.new, level, paired=sample.paired)
        return Interval(found.estimate) if sides.only_describes else agree_with(found, test, level)

    gap = interval(sample)
    ratio = interval(sample.on_log_scale()).exp() if sample.is_positive else None
    p = 1.0 if sides.only_describes else test.p
    return Change(
        definition=metric,
        sample=sample,
        level=level,
        can_decide=bool(sample.positions or significant(smallest_p, level))
        and not sides.only_describes,
        metric=metric.name,
        unit=metric.unit or None,
        direction=metric.direction,
        baseline_runs=len(old),
        candidate_runs=len(new),
        baseline_median=median(old.tolist()),
        candidate_median=median(new.tolist()),
        difference=gap.estimate,
        difference_low=gap.low,
        difference_high=gap.high,
        ratio=ratio.estimate if ratio else None,
        low=ratio.low if ratio else None,
        high=ratio.high if ratio else None,
        confidence=gap.confidence,
        method=test.method,
        p=p,
        p_adjusted=p,
        verdict=None,
    )


def shift(old: Floats, new: Floats, alpha: float, *, paired: bool) -> Interval:
    """The Hodges-Lehmann estimate of new less old, by the test that suits the design."""
    return signed_rank.shift(new - old, alpha) if paired else mann_whitney.shift(old, new, alpha)


def _fit(sample: Sample, *, are_logs: bool) -> mirrored.Fit:
    step = sample.rounding * (1.0 if are_logs else abs(float(np.median(sample.old))))
    # Rounding takes out the floating-point error that would pass for a steady change.
    return mirrored.fit(np.round(sample.new - sample.old, 12), sample.positions or (), step)


def _test(sample: Sample) -> RankTest:
    if sample.positions:
        return _fit(sample.on_log_scale(), are_logs=sample.is_positive).test()
    if not sample.paired:
        return mann_whitney.rank_test(sample.old, sample.new)
    logs = sample.on_log_scale()
    scale = 1.0 if sample.is_positive else float(np.abs([logs.old, logs.new]).max()) or 1.0
    # Rounding takes out the floating-point error that would hide ties and zeros.
    return signed_rank.rank_test(np.round((logs.new - logs.old) / scale, 11))


def judge(changes: Sequence[_Change], criteria: Criteria) -> list[_Change]:
    """Verdicts within one family, so that luck in one of many is not taken for a finding.

    A member with too few runs to be found costs the rest nothing.
    """
    able = [change for change in changes if change.can_decide]
    found = adjusted([each.sample.on_log_scale() for each in able], [each.p for each in able])
    within_family = dict(zip(able, found, strict=True))
    judged = []
    for change in changes:
        p = within_family.get(change, change.p)
        verdict = _verdict(change, p, criteria.margin)
        # A recording that looked after every block is tested below alpha; its p allows for that.
        p = min(1.0, p * (criteria.alpha / change.level))
        judged.append(replace(change, p_adjusted=p, verdict=verdict))
    return judged


def _verdict(change: Change, p: float, margin: float) -> Verdict | None:
    if change.direction is None:
        return None
    if significant(p, change.level):
        rose = _test(change.sample).sign > 0
        return "better" if rose == (change.direction == "higher") else "worse"
    if not change.can_decide:
        return "too-few-runs"
    within = change.bounds is not None and max(map(abs, change.bounds)) <= margin * (1 + 1e-9)
    # Timings that are all zero are below the clock's resolution, not equal.
    resolved = change.sample.rounding < margin and change.baseline_median != 0
    return "equivalent" if within and resolved else "inconclusive"


def surely_larger(samples: Sequence[Sample], alpha: float) -> list[bool]:
    """Whether each one's ``new`` is larger, and not by the luck of one in many."""

    def test_of(sample: Sample) -> RankTest:
        if sample.positions:
            return _fit(sample, are_logs=True).test()
        if sample.paired:
            return signed_rank.rank_test(sample.new - sample.old)
        return mann_whitney.rank_test(sample.old, sample.new)

    tests = map(test_of, samples)
    own = [test.p / 2 if test.sign > 0 else 1.0 for test in tests]
    return [significant(p, alpha / 2) for p in adjusted(samples, own, one_sided=True)]


def adjusted(
    samples: Sequence[Sample], own: Sequence[float], *, one_sided: bool = False
) -> list[float]:
    """Step-down max-T p-values, which are never below the members' ``own`` rank-test ones."""
    if len(samples) < 2:
        return list(own)
    if all(each.positions or len(each.old) + len(each.new) > _MANY_RUNS for each in samples):
        return holm(own)
    numbering = _Numbering()
    members = [Member(s.old, s.new, s.paired, numbering.units(s)) for s in samples]
    found, least = step_down(members, one_sided=one_sided)
    # Sampling cannot show a p below one in its thousands; there Holm's bound is the sharper.
    found = [
        min(p, bound) if significant(p, least) else p
        for p, bound in zip(found, holm(own), strict=True)
    ]
    return [max(p, rank_p) for p, rank_p in zip(found, own, strict=True)]


class _Numbering:
    """Gives a run, and every part of it, one number throughout a family.

    Runs of different members may share a number too. That is as valid, and lets a whole suite be
    relabelled by enumeration rather than by sampling.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], int] = {}
        self._done: dict[tuple[object, ...], list[int]] = {}

    def units(self, sample: Sample) -> tuple[int, ...]:
        old = self._numbers("baseline", sample.old_runs)
        if sample.paired:
            return tuple(old)
        new = self._numbers("candidate", sample.new_runs)
        return (*(2 * number for number in old), *(2 * number + 1 for number in new))

    def _numbers(self, side: str, runs: Sequence[Run]) -> list[int]:
        if (side, *runs) not in self._done:  # The metrics of one comparison share all their runs.
            self._done[side, *runs] = self._number(side, runs)
        return self._done[side, *runs]

    def _number(self, side: str, runs: Sequence[Run]) -> list[int]:
        seen: Counter[tuple[str, str]] = Counter()
        keys = []
        for run in runs:
            seen[name := (run.origin.source, run.id)] += 1
            keys.append((side, *name, seen[name]))
        holders = {self._known[key]: key for key in keys if key in self._known}
        free = (number for number in count() if number not in holders)
        numbers = {key: number for number, key in holders.items()}
        numbers |= {key: next(free) for key in keys if key not in numbers}
        for key, number in numbers.items():
            self._known.setdefault(key, number)
        return [numbers[key] for key in keys]
