"""A gate on the newest point of a history."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence

from rbstats.analysis.compare.gate import Doubt, Gate, out_of_reach
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.gate import ANY, Limits, doubts_about, limits_in
from rbstats.analysis.history.series import Newest, Series
from rbstats.analysis.history.timeline import Cells, Timeline
from rbstats.analysis.history.wording import moved_by, short
from rbstats.analysis.metrics import USUAL_TIMINGS, known_metrics
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Note
from rbstats.model.numbers import percent
from rbstats.model.run import Run
from rbstats.phrases import counted, listing, option
from rbstats.stats.history import FEWEST_POINTS

_ROUNDING = 1e-9
_Point = tuple[Series, Newest]


def threshold_and_metric(
    given: Limits | None, metric: str | None
) -> tuple[float | None, str | None]:
    """A history follows one metric, which ``p99=20%`` may name. ``any`` is every series."""
    limits = limits_in(given)
    names = {limit.metric for limit in limits if limit.metric not in (None, ANY)} | {metric}
    if len(limits) > 1 or len(names - {None}) > 1:
        raise UsageError(
            f"a history follows one metric, so {option('fail_if_worse')} takes one limit, on that "
            "metric. Run it once for each."
        )
    return limits[0].share if limits else None, next(filter(None, names), None)


def refuse_any_of_several(given: Limits | None, metric: str | None, runs: Sequence[Run]) -> None:
    """For ``compare``, ``any`` vouches for every timing, which one history cannot."""
    if metric is None and any(limit.metric == ANY for limit in limits_in(given)):
        timings = [name for name in known_metrics(runs) if name in USUAL_TIMINGS]
        if len(timings) > 1 and "time" not in timings:
            raise UsageError(
                f"a history follows one metric, but the runs have {listing(timings)}. Name one, "
                f"as in {option('fail_if_worse', f'{timings[-1]}=5%')}, and run it once for each."
            )


def doubts(timeline: Timeline, series: Sequence[Series]) -> Iterator[Doubt]:
    """What keeps the newest point from vouching for the whole suite."""
    *earlier, newest = timeline.order.names
    strays = set(timeline.points[newest])
    for track in timeline.tracks:
        strays -= set(runs := track.cells.get(newest, ()))
        sound = (p for p in reversed(earlier) if _has_kept(track.cells, p))
        if runs and (before := next(sound, None)):
            old = Batch(short(before), tuple(track.cells[before]))
            group = track.name if len(series) > 1 else None
            for each in doubts_about(Sides(old, Batch(short(newest), tuple(runs)), group)):
                if each.blocks and each.kind.claim != "read":
                    yield Doubt(each.clause, each, each.key == "unequal-rejections/surely")
    silent = (s for s in series if s.newest and s.newest.at != newest)
    if gone := [
        s.name
        for s in silent
        if s.newest and (s.newest.at in earlier[-1:] or s._track.cells.get(newest))
    ]:
        summary = f"{short(newest)} lacks {listing(gone)}"
        finding = f"{summary}, which an earlier point had."
        yield Doubt(summary, Note("unmatched-groups", finding, "Check that it still runs."))
    if unjudged := [name for name, cells in timeline.skipped.items() if _has_kept(cells, newest)]:
        summary = f"{listing(unjudged)} could not be judged"
        remedy = f"See why it is left out, or choose the others with {option('where')}."
        yield Doubt(summary, Note("metric-missing", f"At {short(newest)}, {summary}.", remedy))
    if lost := sum(not run.kept for run in strays):
        summary = f"{short(newest)} has {counted(lost, 'rejected run')} in no series"
        yield Doubt(summary, Note("unequal-rejections", f"{summary}.", "Record it again."))
    if timeline.unplaced:
        sources = (os.path.basename(run.origin.source) for run in timeline.unplaced)
        summary = f"no {timeline.over} is known for {counted(len(timeline.unplaced), 'run')}"
        finding = f"Left out, as {summary}, in {listing(dict.fromkeys(sources))}."
        yield Doubt(summary, Note("unmatched-groups", finding, "Mend or remove them."))


def _has_kept(cells: Cells, point: str) -> bool:
    return any(run.kept for run in cells.get(point, ()))


def apply_gate(
    timeline: Timeline, series: Sequence[Series], threshold: float, doubted: Sequence[Doubt]
) -> Gate:
    point = timeline.order.names[-1]
    for track in timeline.tracks:
        for run in track.cells.get(point, ()):
            for each in run.findings:
                if each.code == "reading-ambiguous":
                    raise UsageError(f"{run.origin.source}: {each.sentence} {each.remedy}")
    current = [(each, each.newest) for each in series if each.newest and each.newest.at == point]
    current.sort(key=lambda pair: -_worse_by(*pair))
    beyond = [pair for pair in current if _worse_by(*pair) > threshold + _ROUNDING]
    limit = f"more than {percent(threshold)} worse"
    if failing := [pair for pair in beyond if pair[1].verdict == "worse"]:
        others = f"; {len(failing)} series are {limit}" if len(failing) > 1 else ""
        reason = f"at {short(point)}, {_described(*failing[0])}, which is beyond its noise{others}"
        return Gate(threshold, "failed", reason)
    if doubted:
        if fatal := [doubt for doubt in doubted if doubt.fails]:
            return Gate(threshold, "failed", fatal[0].summary)
        waiver = option("allow", doubted[0].note.code)
        reason = f"{doubted[0].summary}. If that is intended, pass {waiver}"
        return Gate(threshold, "undecided", reason)
    if reason := _undecided(current, beyond, threshold):
        return Gate(threshold, "undecided", reason)
    metrics = listing(dict.fromkeys(each._track.metric.name for each, _ in current))
    last = ", the last in the rows," if timeline.order.basis == "rows" else ","
    reason = f"at {short(point)}{last} nothing measured {limit} in {metrics}"
    if young := [each.name for each, newest in current if newest.verdict == "too-few-points"]:
        reason += f"; the noise of {listing(young, 3)} is not known yet"
    followed = [(each._track.metric, threshold) for each, _ in current]
    return Gate(threshold, "passed", reason + out_of_reach(followed))


def _undecided(current: Sequence[_Point], beyond: Sequence[_Point], threshold: float) -> str:
    if not current:
        return "the newest point has no usable run"
    if all(newest.verdict == "too-few-points" for _, newest in current):
        return f"the noise is unknown until a series has {FEWEST_POINTS} points"
    for each, newest in beyond:
        why = "its noise reaches that far" if newest.verdict == "usual" else "it has too few points"
        return f"{_described(each, newest)}, but {why}"
    for each, newest in current:
        # One point cannot rule out much. A pass must at least rule out twice the threshold.
        if _worse_by(each, newest) + 2 * newest._noise > 2 * threshold + _ROUNDING:
            return (
                f"{each.name} varies by {percent(newest._noise)} from point to point, which could "
                f"hide a change {percent(2 * threshold)} worse"
            )
    return ""


def _worse_by(series: Series, newest: Newest) -> float:
    if newest.level is None:
        return 0.0
    return series._track.metric.sign * (math.inf if newest.ratio is None else newest.ratio - 1)


def _described(series: Series, newest: Newest) -> str:
    return f"{series.name} has {moved_by(newest.ratio, series._track.metric)}"
