"""Verdicts for a family of comparisons."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rbstats.analysis.compare.change import Change, Verdict, measure
from rbstats.analysis.compare.seed_check import dependence_p
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.metrics import known_metrics, metric_named
from rbstats.analysis.options import Standard
from rbstats.errors import UsageError
from rbstats.model.metrics import Metric, describes_requests
from rbstats.stats import power
from rbstats.stats.significance import holm, significant

_SHOWN_BY_DEFAULT = ("throughput", "mean", "p50", "p90", "p99")


@dataclass(frozen=True)
class Judgement:
    """A change, judged within its family."""

    change: Change
    p_adjusted: float
    verdict: Verdict | None


@dataclass(frozen=True)
class Comparison:
    """``primary`` is None where the deciding metric could not be tested."""

    sides: Sides
    metric: Metric
    primary: Judgement | None
    others: Sequence[Judgement]
    runs_needed: int | None
    seed_dependent: bool

    @property
    def verdict(self) -> Verdict | None:
        return self.primary.verdict if self.primary else None

    @property
    def judgements(self) -> list[Judgement]:
        return [*([self.primary] if self.primary else []), *self.others]


def _judge(changes: Sequence[Change], standard: Standard) -> list[Judgement]:
    """Verdicts within one Holm family."""
    adjusted = holm([change.test.p for change in changes])
    at_best = holm([change.smallest_p for change in changes])
    return [
        Judgement(change, p, change.verdict(p, smallest, standard.alpha, standard.margin))
        for change, p, smallest in zip(changes, adjusted, at_best, strict=True)
    ]


def compare_all(
    every: Sequence[Sides], metrics: Sequence[Metric], standard: Standard
) -> list[Comparison]:
    """The primary metric of all comparisons is one family; each one's other metrics, another."""
    primary = metrics[0]
    changes = [measure(sides, primary, standard.alpha) for sides in every]
    tested = [change for change in changes if change]
    judgements = iter(_judge(tested, standard))
    comparisons = []
    for sides, change in zip(every, changes, strict=True):
        judgement = next(judgements) if change else None
        seed_p = dependence_p(sides, primary.name) if judgement else None
        seed_dependent = seed_p is not None and significant(seed_p, standard.alpha / len(tested))
        if judgement and seed_dependent and judgement.verdict == "equivalent":
            judgement = replace(judgement, verdict="inconclusive")  # Opposite effects can cancel.
        others = [measure(sides, other, standard.alpha) for other in _others(sides, metrics)]
        needed = _runs_needed(judgement, sides, standard, len(tested)) if judgement else None
        judged = _judge([other for other in others if other], standard)
        comparisons.append(Comparison(sides, primary, judgement, judged, needed, seed_dependent))
    return comparisons


def _others(sides: Sides, asked: Sequence[Metric]) -> list[Metric]:
    """Those asked for, then the usual ones that both sides have."""
    found = {metric.name: metric for metric in asked}
    repeats_time = sides.baseline.single_timings and all(run.requests for run in sides.runs)
    for name in known_metrics(sides.runs):
        if describes_requests(name):
            usual = name in _SHOWN_BY_DEFAULT and not repeats_time
            if not usual or (
                name == "throughput" and any(run.measured.fixed_rate for run in sides.runs)
            ):
                continue
        try:
            found.setdefault(name, metric_named(name, sides.runs))
        except UsageError:  # Its units differ, and nobody asked for it.
            continue
    return list(found.values())[1:]


def _runs_needed(judgement: Judgement, sides: Sides, standard: Standard, family: int) -> int | None:
    paired, alpha = sides.paired, standard.alpha / family
    if judgement.verdict == "too-few-runs":
        return power.fewest_runs(alpha, paired=paired)
    if judgement.verdict != "inconclusive" or judgement.change.noise is None:
        return None
    effect = math.log1p(standard.effect)
    return power.runs_needed(judgement.change.noise, effect, alpha, paired=paired)
