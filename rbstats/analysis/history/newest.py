"""A history's newest point as the gate sees it: a check for each series, and the doubts."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.gate import ANY, Check, Limits, doubts_about, limits_in
from rbstats.analysis.history.series import Series
from rbstats.analysis.history.timeline import Timeline, is_speed
from rbstats.analysis.metrics import USUAL_TIMINGS, known_metrics
from rbstats.analysis.order import RunsByPoint, short
from rbstats.analysis.quality import findings_of
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.run import Run
from rbstats.phrases import listing, option

_RECENT = 10  # The points that show what differs from one point to the next anyway.


def limit_and_metric(given: Limits | None, metric: str | None) -> tuple[float | None, str | None]:
    """A history follows one metric, which ``p99=20%`` may name. ``any`` is every series."""
    limits = limits_in(given)
    names = {metric, *(limit.metric for limit in limits)} - {None, ANY}
    if len(limits) > 1 or len(names) > 1:
        raise UsageError(
            f"a history follows one metric, so {option('fail_if_worse')} takes one limit, on that "
            "metric. Run it once for each."
        )
    return limits[0].share if limits else None, next(iter(names), None)


def refuse_any_of_several(given: Limits | None, metric: str | None, runs: Sequence[Run]) -> None:
    """For ``compare``, ``any`` vouches for every timing, which one history cannot."""
    if metric is None and any(limit.metric == ANY for limit in limits_in(given)):
        timings = [name for name in known_metrics(runs) if name in USUAL_TIMINGS]
        if len(timings) > 1 and "time" not in timings:
            raise UsageError(
                f"a history follows one metric, but the runs have {listing(timings)}. Name one, "
                f"as in {option('fail_if_worse', f'{timings[-1]}=5%')}, and run it once for each."
            )


def checks_at(point: str, suite: Sequence[Series], limit: float) -> Iterator[Check]:
    """A young series has no known noise. Beside older ones it counts only if it looks too bad."""
    current = [(each, each.newest) for each in suite if each.newest and each.newest.at == point]
    all_young = not any(newest.bounds for _, newest in current)
    for series, newest in current:
        metric, subject = series.followed, f"{series.metric} of {series.name}"
        worse_by, *ends = (
            metric.sign * (math.inf if ratio is None else ratio - 1)
            for ratio in (newest.ratio, *newest.bounds)
        )
        if newest.level is None:
            yield Check(subject, metric, limit, required=False)
        elif not ends:
            yield Check(subject, metric, limit, worse_by, required=all_young or worse_by > limit)
        else:
            yield Check(
                subject, metric, limit, worse_by, max(ends), could_fail=True,
                surely_worse=min(ends) > 0,
                surely_beyond=newest.verdict == "worse" and round(worse_by, 9) > limit,
            )  # fmt: skip


def doubts_on_the_suite(timeline: Timeline) -> Iterator[Finding]:
    """The benchmarks and the runs of the newest point that no series speaks for."""
    *earlier, newest = timeline.order.names
    # A damaged file names no benchmark, and has no requests that would name an endpoint.
    placed = {run for each in timeline.series for run in each.runs_at.get(newest, ())}
    if lost := sum(not (x.kept or x.requests or x in placed) for x in timeline.runs_at[newest]):
        yield Finding("unequal-rejections/no-series", count=lost)
    previous = _last_sound(timeline.runs_at, earlier)
    recent = (each for each in timeline.series if previous in each.runs_at)
    if gone := [each.name for each in recent if newest not in each.runs_at]:
        yield Finding("unmatched-groups/newest", names=gone)
    if unjudged := [name for name, runs_at in timeline.skipped.items() if newest in runs_at]:
        yield Finding("metric-missing/series", names=unjudged)
    if timeline.unplaced:
        files = dict.fromkeys(os.path.basename(run.origin.source) for run in timeline.unplaced)
        facts = {"label": timeline.over, "count": len(timeline.unplaced), "files": list(files)}
        yield Finding("unmatched-groups/no-point", **facts)


def doubts_on(series: Series, timeline: Timeline) -> Iterator[Finding]:
    """The newest point's runs, against those of the last point that measured anything."""
    *earlier, newest = timeline.order.names
    if newest not in series.runs_at:
        return

    def side(point: str) -> Batch:
        return Batch(f"{timeline.over} {short(point)}", tuple(series.runs_at[point]))

    new, is_measured = side(newest), not math.isnan(series.values[-1])
    facts = {"name": series.name, "metric": series.metric}
    if new.kept and not is_measured:
        yield Finding("metric-missing/newest", **facts)
    measured = [x for x, y in zip(earlier, series.values, strict=False) if not math.isnan(y)]
    if not (before := _last_sound(series.runs_at, measured or earlier)):
        yield from (each for each in findings_of([new]) if each.blocks)
        if new.rejected_count:
            yield Finding("unequal-rejections/new-series", count=new.rejected_count, **facts)
        return
    sides = Sides(side(before), new, series.name if timeline.series[1:] else None)
    units = [{reading.unit for reading in each.readings(series.metric)} for each in sides.both]
    if is_measured and units[0] != units[1]:
        yield Finding("metric-missing/unit", **facts)
    recent = [side(point) for point in measured[-_RECENT:]]
    for doubt in doubts_about(sides, metrics=[series.followed] * is_measured):
        if doubt.blocks and not _is_routine(doubt, series, recent):
            yield doubt


def _is_routine(doubt: Finding, series: Series, recent: Sequence[Batch]) -> bool:
    """What would spoil a comparison of two sides, and is ordinary in this history."""
    if doubt.code == "same-runs":  # Counts come out the same again, and so may one rounded number.
        numbers = sum(len(run.metrics) for batch in recent[-1:] for run in batch.kept)
        return not is_speed(series.followed) or numbers == 1
    # A machine or seed that keeps changing is already in the noise.
    return doubt.code in ("provenance-differs", "seeds-differ") and any(
        (each.code, each.facts.get("what")) == (doubt.code, doubt.facts.get("what"))
        for old, new in pairwise(recent)
        for each in doubts_about(Sides(old, new))
    )


def _last_sound(runs_at: RunsByPoint, points: Sequence[str]) -> str | None:
    return next((x for x in reversed(points) if any(run.kept for run in runs_at.get(x, ()))), None)
