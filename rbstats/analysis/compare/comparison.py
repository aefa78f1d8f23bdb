"""A candidate against its baseline, in every metric."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from rbstats.analysis.compare.breakdown import Breakdown
from rbstats.analysis.compare.change import Change, Verdict, measure
from rbstats.analysis.compare.family import Judgement, judge
from rbstats.analysis.compare.seed_check import dependence_p
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.metrics import known_metrics, metric_named
from rbstats.analysis.options import Criteria
from rbstats.errors import UsageError
from rbstats.model.metrics import Metric, describes_requests
from rbstats.stats import mann_whitney, power, sequential
from rbstats.stats.significance import significant

USUAL_TIMINGS = ("throughput", "time", "mean", "p50", "p90", "p99")


@dataclass(frozen=True, eq=False)
class Comparison:
    """``primary`` is None where the deciding metric could not be tested."""

    sides: Sides
    metric: Metric
    primary: Judgement | None
    others: Sequence[Judgement]
    runs_needed: int | None
    seed_dependent: bool
    breakdown: Breakdown

    @property
    def verdict(self) -> Verdict | None:
        return self.primary.verdict if self.primary else None

    @property
    def judgements(self) -> list[Judgement]:
        return [*([self.primary] if self.primary else []), *self.others]

    @cached_property
    def overlap(self) -> mann_whitney.Overlap | None:
        """Of the pooled requests: something useful to say when the runs are too few to decide."""
        if self.verdict != "too-few-runs" or any(b.single_timings for b in self.sides.both):
            return None
        old, new = (batch.pooled() for batch in self.sides.both)
        return mann_whitney.overlap(old, new) if old and new else None


def compare_all(
    every: Sequence[Sides], metrics: Sequence[Metric], criteria: Criteria
) -> list[Comparison]:
    """The comparisons' primary metric is one family, and all their other metrics are another."""
    primaries = _primaries(every, metrics[0], criteria)
    others = [_others(sides, metrics, criteria) for sides in every]
    judged = iter(judge([change for own in others for change in own], criteria))
    family = sum(each is not None for each in primaries)
    comparisons = []
    for sides, primary, own in zip(every, primaries, others, strict=True):
        seed_p = dependence_p(sides, metrics[0].name) if primary else None
        seed_dependent = seed_p is not None and significant(seed_p, criteria.alpha / family)
        if primary and seed_dependent and primary.verdict == "equivalent":
            primary = replace(primary, verdict="inconclusive")  # Opposite effects can cancel.
        needed = _runs_needed(primary, sides, criteria, family) if primary else None
        rest, breakdown = [next(judged) for _ in own], Breakdown(sides, criteria)
        comparisons.append(
            Comparison(sides, metrics[0], primary, rest, needed, seed_dependent, breakdown)
        )
    return comparisons


def _primaries(
    every: Sequence[Sides], metric: Metric, criteria: Criteria
) -> list[Judgement | None]:
    changes = [measure(sides, metric, sides.level(criteria.alpha, len(every))) for sides in every]
    tested = [change for change in changes if change]
    if all(sides.budget for sides in every):  # Their levels have shared alpha out already.
        judged = (judge([change], criteria)[0] for change in tested)
    else:
        judged = (each for each in judge(tested, criteria))
    return [next(judged) if change else None for change in changes]


def usual_metrics(sides: Sides) -> list[Metric]:
    """Those that are shown unasked."""
    found = []
    repeats_time = sides.baseline.single_timings and all(run.requests for run in sides.runs)
    is_paced = any(run.measured.fixed_rate for run in sides.runs)
    for name in known_metrics(sides.runs):
        is_usual = (
            name in USUAL_TIMINGS and not repeats_time and not (name == "throughput" and is_paced)
        )
        if is_usual or not describes_requests(name):
            with suppress(UsageError):  # Its units differ, and nobody asked for it.
                found.append(metric_named(name, sides.runs))
    return found


def _others(sides: Sides, asked: Sequence[Metric], criteria: Criteria) -> list[Change]:
    """Those asked for, then the usual ones that both sides have."""
    found = {metric.name: metric for metric in asked}
    for metric in usual_metrics(sides):
        found.setdefault(metric.name, metric)
    level = sides.level(criteria.alpha)
    return [change for each in list(found.values())[1:] if (change := measure(sides, each, level))]


def _runs_needed(judgement: Judgement, sides: Sides, criteria: Criteria, family: int) -> int | None:
    if judgement.verdict == "too-few-runs":
        first = sides.budget and sequential.first_decisive_look(
            sides.budget, criteria.alpha / family
        )
        return first or power.fewest_runs(criteria.alpha, paired=sides.paired)
    if judgement.verdict != "inconclusive" or judgement.change.noise is None:
        return None
    effect, alpha = math.log1p(criteria.effect), criteria.alpha / family
    return power.runs_needed(judgement.change.noise, effect, alpha, paired=sides.paired)
