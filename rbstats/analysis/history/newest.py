"""A history's newest point as the gate sees it: a check for each series, and the doubts."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

import numpy as np

from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.gate import ANY, Check, Limits, doubts_about, limits_in
from rbstats.analysis.history.series import Newest, Series, ratio_of
from rbstats.analysis.history.timeline import Timeline, is_speed, same_hash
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


def place_of(since: object, order: Sequence[str]) -> int:
    """The index of the point that ``since`` names, perhaps by a hash of another length."""
    named = [x for x in order if x == str(since)] or [x for x in order if same_hash(x, str(since))]
    if len(named) != 1:
        raise UsageError(
            f"{option('since', since)} does not name one point of the history, which runs from "
            f"{short(order[0])} to {short(order[-1])}."
        )
    return order.index(named[0])


def checks_on(
    suite: Sequence[Series], order: Sequence[str], limit: float, since: int
) -> Iterator[Check]:
    """The newest point against the level before it, or against an earlier one if it has crept."""
    current = [(s, s.newest) for s in suite if s.newest and s.newest.at == order[-1]]
    all_young = not any(newest.bounds for _, newest in current)
    for series, newest in current:
        subject = f"{series.metric} of {series.name}"
        earlier = [value for value in series.values[since:-1] if not math.isnan(value)]
        if newest.level is None or not earlier:
            yield Check(subject, series.followed, limit, required=False)
            continue
        # The search may not yet know a level that ``since`` has only just begun.
        is_young = len(earlier) < 3 or not newest.bounds
        level = median(earlier) if is_young else newest.level
        is_sure = newest.verdict == "worse" or is_young
        check = _check(subject, series, limit, level, [newest.value, *newest.bounds], is_sure)
        if not newest.bounds:  # Beside older series, a young one counts only if it looks too bad.
            check = replace(check, required=all_young or check.excess > 0)
        elif not is_young and (creep := _creep(series, newest, order, limit, since)):
            yield creep
        yield check


def _creep(
    series: Series, newest: Newest, order: Sequence[str], limit: float, since: int
) -> Check | None:
    """Against the best level since the last step beyond the limit, which failed in its day."""
    start, values = since, dict(zip(order, series.values, strict=True))
    for change in series.changes:
        # A quick creep may be fitted as one large step, though no one point made most of it.
        size = _worse_by(series, change.old, change.new)
        jump = _worse_by(series, values[change.after], values[change.at])
        if size > limit and jump > min(limit, 0.7 * size):
            start = max(start, order.index(change.at))
    best = start + int(np.nanargmin(series.followed.sign * np.array(series.levels[start:])))
    if _worse_by(series, series.levels[best], series.levels[-1]) <= 0:
        return None
    now = [newest.value, *newest.bounds]
    if newest.verdict == "usual":  # The level is then the better guide, and has less noise.
        now = [series.levels[-1] + (each - newest.value) / 2 for each in now]
    subject = f"{series.metric} of {series.name} since {short(order[best])}"
    check = _check(subject, series, limit, series.levels[best], now, is_sure=True)
    return check if check.surely_worse else None


def _check(
    subject: str, series: Series, limit: float, level: float, now: Sequence[float], is_sure: bool
) -> Check:
    """``now`` is a value, and then its bounds if the noise is known."""
    worse_by, *ends = (_worse_by(series, level, each) for each in now)
    if not ends:
        return Check(subject, series.followed, limit, worse_by)
    return Check(
        subject, series.followed, limit, worse_by, max(ends), could_fail=True,
        surely_worse=min(ends) > 0, surely_beyond=is_sure and min(ends) > 0 and worse_by > limit,
    )  # fmt: skip


def _worse_by(series: Series, old: float, new: float) -> float:
    ratio = ratio_of(old, new)
    return round(series.followed.sign * (math.inf if ratio is None else ratio - 1), 9)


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
    units = [
        {measurement.unit for measurement in each.measurements(series.metric)}
        for each in sides.both
    ]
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
