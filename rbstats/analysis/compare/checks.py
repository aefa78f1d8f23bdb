"""What a gate's limits ask of a comparison: each metric, of the whole and of each endpoint."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rbstats.analysis.compare.breakdown import MEAN, MOST_ENDPOINTS, Breakdown
from rbstats.analysis.compare.change import Change, measure, surely_larger
from rbstats.analysis.compare.sides import Sample, Sides
from rbstats.analysis.evidence import latency_if_paced, slow_runs
from rbstats.analysis.gate import ANY, Check, Limit
from rbstats.analysis.inputs import Criteria
from rbstats.analysis.metrics import (
    USUAL_TIMINGS,
    ask_direction,
    find_metric,
    metric_named,
    usual_metrics,
)
from rbstats.errors import UsageError
from rbstats.model.findings import Finding
from rbstats.model.labels import NO_VALUE
from rbstats.model.metrics import Metric
from rbstats.model.run import Measurement, Run
from rbstats.model.units import SECONDS

_MUST_BE_PROVED = ("throughput", "time", "mean", "p50", "p90")
_ALSO_PRINTED = ("p75", "p95", "p97.5", "p99.9")
# Forked workers that stop sharing their pages leave RSS as it was, and PSS shows it.
_ALSO_HOLDS = {"rss": "pss", "pss": "rss"}


class _Question(NamedTuple):
    """A check that has not been measured yet."""

    sides: Sides
    metric: Metric
    limit: float
    place: str
    required: bool = True
    measurements: Mapping[Run, Measurement] | None = None

    def measured(self, alpha: float, shared_among: int = 1) -> Change | None:
        return measure(
            self.sides, self.metric, self.sides.level(alpha, shared_among), self.measurements
        )


def gated_metrics(
    limits: Sequence[Limit], primary: Metric, runs: Sequence[Run]
) -> dict[str | None, Metric]:
    """The metric that each limit names, all of which must have a direction."""
    found = {}
    for name in (limit.metric for limit in limits if limit.metric != ANY):
        metric = find_metric(name, runs, "fail_if_worse") if name else primary
        found[name] = primary if metric.name == primary.name and not metric.direction else metric
        if found[name].direction is None:
            remedy = f"Write it as {metric.name}:higher=5% or {metric.name}:lower=5%."
            raise UsageError(
                f"a gate needs a direction. {remedy if name else ask_direction(metric.name)}"
            )
    return found


def checks_of(
    compared: Sequence[Sides],
    wholes: Sequence[Sides],
    limits: Sequence[Limit],
    primary: Metric,
    criteria: Criteria,
) -> tuple[list[Check], list[Finding]]:
    """The checks, and what their intervals would hide. ``any`` is asked of the ``wholes``."""
    metrics = gated_metrics(limits, primary, [run for sides in compared for run in sides.runs])
    named = {metrics[x.metric].name: x.share for x in limits if x.metric not in (ANY, None)}
    several = len({sides.candidate.name for sides in compared}) > 1

    def place(sides: Sides) -> str:
        return " in ".join(filter(None, (sides.group, sides.candidate.name * several)))

    asked: list[_Question] = []
    for limit in limits:
        for sides in wholes if limit.metric == ANY else compared:
            if limit.metric == ANY:
                every = _everything(sides, primary, limit.share, place(sides), criteria)
                asked += (q._replace(limit=named.get(q.metric.name, q.limit)) for q in every)
            else:
                held = _held_with(sides, metrics[limit.metric], is_bare=limit.metric is None)
                asked += (_Question(sides, each, limit.share, place(sides)) for each in held)
    # A limit that names a metric repeats what `any` asks of it, and must be proved.
    asked.sort(key=lambda question: question.required)
    return _answered(
        [*{(q.place, q.metric, q.limit): q for q in asked}.values()], primary, criteria
    )


def _held_with(sides: Sides, metric: Metric, *, is_bare: bool) -> Iterator[Metric]:
    yield metric
    if is_bare and metric.name == "throughput" and (latency := latency_if_paced(sides)):
        yield latency
    if (twin := _ALSO_HOLDS.get(metric.name)) and sides.baseline.measurements(twin):
        yield metric_named(twin, sides.runs)


def _everything(
    sides: Sides, primary: Metric, limit: float, place: str, criteria: Criteria
) -> Iterator[_Question]:
    """Tails and endpoints' percentiles are so noisy that proving them would stop every pass."""
    timings = _timings(sides)
    for metric in timings:
        yield _Question(sides, metric, limit, place, metric.name in _MUST_BE_PROVED)
    yield from (_Question(sides, each, limit, place, False) for each in _beyond_reach(sides))
    if not any(metric.name in _MUST_BE_PROVED for metric in timings):
        gated_metrics([Limit(None, limit)], primary, sides.runs)
        yield _Question(sides, primary, limit, place)
    breakdown = Breakdown(sides, criteria)
    names = breakdown.endpoint_names
    for rank, name in enumerate(names if len(names) > 1 else ()):
        means = breakdown.endpoint_means(name)
        # One that only some runs reach is not part of the load, and could never be proved.
        is_loaded = all(run in means for run in sides.baseline.kept)
        where = " in ".join(filter(None, (name or NO_VALUE, place)))
        if is_loaded or rank < MOST_ENDPOINTS:
            yield _Question(sides, MEAN, limit, where, is_loaded, means)
        if rank < MOST_ENDPOINTS:
            own = sides.of_endpoint(name)
            percentiles = [x for x in (*_timings(own), *_beyond_reach(own)) if x.name[0] == "p"]
            yield from (_Question(own, each, limit, where, required=False) for each in percentiles)


def _timings(sides: Sides) -> list[Metric]:
    """The usual ones, and the usual percentiles of load tools, if every run is long enough."""
    printed = [name for name in _ALSO_PRINTED if all(name in run.metrics for run in sides.runs)]
    usual = [each for each in usual_metrics(sides.both) if each.name in USUAL_TIMINGS]
    return [
        metric
        for metric in (*usual, *(metric_named(name, sides.runs) for name in printed if sides.runs))
        if metric.direction and not any(run.too_short_for(metric.name) for run in sides.runs)
    ]


def _beyond_reach(sides: Sides) -> Iterator[Metric]:
    """The percentiles that the runs are too short for, which a pass must own up to."""
    for name in () if sides.baseline.single_timings else ("p90", "p99"):
        if any(run.too_short_for(name) for run in sides.runs):
            yield Metric(name, SECONDS, "lower")


def _answered(
    asked: Sequence[_Question], primary: Metric, criteria: Criteria
) -> tuple[list[Check], list[Finding]]:
    """A pass needs every interval to hold, so none is widened for the others. A failure needs
    only one, so it must allow for them all: by max-T, or by sharing out a recording's looks.
    """
    alpha, margin = criteria.alpha, criteria.margin
    own = [question.measured(alpha) for question in asked]
    if stopped_early := all(question.sides.budget for question in asked):
        shares = sum(map(bool, own)) or 1
        strict = [question.measured(alpha, shares) for question in asked]
    else:
        strict = own
    able = {i: change for i, change in enumerate(strict) if change and change.can_decide}

    def surely_worse_than(share: Sequence[float]) -> set[int]:
        found = {i for i, c in able.items() if _worse_by(c, asked[i].limit, margin)[0] > share[i]}
        if stopped_early or not found or len(able) == 1:
            return found
        sure = surely_larger([_less(change, share[i]) for i, change in able.items()], alpha)
        return {i for i, is_sure in zip(able, sure, strict=True) if is_sure and i in found}

    beyond = surely_worse_than([question.limit + 1e-12 for question in asked])
    worse = surely_worse_than([0.0] * len(asked))
    checks: list[Check] = []
    hidden: list[Finding] = []
    for i, (question, change) in enumerate(zip(asked, own, strict=True)):
        subject = " of ".join(filter(None, (question.metric.name, question.place)))
        check = Check(subject, question.metric, question.limit, required=question.required)
        if change:
            least, most = _worse_by(change, question.limit, margin)
            # What the reader is shown as worse must not be waived, however many checks there are.
            is_headline = change.metric == primary.name and question.measurements is None
            check = replace(
                check,
                worse_by=change.worse_by,
                most=most,
                could_fail=i in able or most <= question.limit,
                surely_worse=i in worse or least > (0 if is_headline else question.limit),
                surely_beyond=i in beyond,
            )
            if question.required and i not in beyond:
                hidden += slow_runs(change.sample, question.metric, question.limit, subject)
        checks.append(check)
    return checks, hidden


def _worse_by(change: Change, limit: float, margin: float) -> tuple[float, float]:
    """The least and the most that it may be worse by."""
    if change.bounds is None:
        return -math.inf, math.inf
    least, most = sorted(change.definition.sign * end for end in change.bounds)
    # Rounded timings can give a narrow interval around a value that is a whole step out.
    rounding = change.sample.rounding
    slack = rounding if rounding >= min(limit, margin) else 0.0
    return least - slack, most + slack


def _less(change: Change, share: float) -> Sample:
    """Its values with that share taken off, so that a larger ``new`` is worse by more."""
    sample, sign = change.sample.on_log_scale(), change.definition.sign
    allowed = sign * share * abs(change.baseline_median)
    if change.ratio:
        allowed = math.log(max(1 + sign * share, 1e-300))
    return replace(sample, old=sign * sample.old, new=sign * (sample.new - allowed))
