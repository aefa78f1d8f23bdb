"""What to know before trusting a history's changes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rbstats.analysis.history.result import moves_in
from rbstats.analysis.history.series import Change, Series
from rbstats.analysis.order import short
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.stats.history import FEWEST_POINTS


def notes_on(suite: Sequence[Series]) -> Iterator[Finding]:
    if points := [short(move.at) for move in moves_in(suite) if move.may_be_the_machine]:
        yield Finding("shared-noise", points=points)
    if few := [each.name for each in suite if each.noise is None]:
        yield Finding("too-few-points/series", names=few, fewest=FEWEST_POINTS)
    searched = (each for each in suite if each.points >= FEWEST_POINTS)
    if flat := [each.name for each in searched if np.nanmin(each.values) == np.nanmax(each.values)]:
        yield Finding("constant-series", names=flat)
    for series in suite:
        for change in series.changes:
            old, new = (
                {run.origin.machine or run.labels.get("machine") for run in series.runs_at[point]}
                for point in (change.after, change.at)
            )
            if old != new and all(old | new):
                yield Finding("machine-changed", point=short(change.at))
            if _spares_the_quickest_runs(series, change):
                yield Finding("change-unconfirmed", name=series.name, point=short(change.at))


def _spares_the_quickest_runs(series: Series, change: Change) -> bool:
    """A busy machine only ever slows a run, so a real change shows in the quickest runs too."""
    size = math.log(change.ratio) if change.ratio else 0.0
    old, new = (
        Batch(point, tuple(series.runs_at[point])).values(series.metric)
        for point in (change.after, change.at)
    )
    if abs(size) <= 0.1 or not all(len(side) > 2 and side.min() > 0 for side in (old, new)):
        return False
    best = min if series.direction == "lower" else max
    return math.log(best(new) / best(old)) / size < 0.25
