"""``rbstats.history``: when each benchmark changed."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.gate import Limits, check_allowed
from rbstats.analysis.history.gate import (
    apply_gate,
    doubts,
    refuse_any_of_several,
    threshold_and_metric,
)
from rbstats.analysis.history.result import HistoryResult
from rbstats.analysis.history.series import Between, Commit, Series, series_of
from rbstats.analysis.history.timeline import Timeline, Track, timeline_of
from rbstats.analysis.history.wording import short
from rbstats.analysis.inputs import Input, Selection, gather
from rbstats.analysis.options import as_list
from rbstats.analysis.result import Entries
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, joined, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.phrases import listing, option
from rbstats.read.git import Repository
from rbstats.read.screening import require_runs
from rbstats.stats.history import FEWEST_POINTS

_MOST_POINTS = 20_000  # Searching a series that never changes takes time in the square of this.


def history(
    *inputs: Input,
    over: str | None = None,
    repo: str | os.PathLike[str] | None = None,
    per: str | None = None,
    metric: str | None = None,
    fail_if_worse: Limits | None = None,
    allow: str | Sequence[str] | None = None,
    **selection: Unpack[Selection],
) -> HistoryResult:
    """Find the commits, nights or versions at which each benchmark changed.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes: a long table, a folder for
            each night or commit, or github-action-benchmark's ``data.js``.
        over: The label that tells the points apart. By default ``commit``; where the runs lack
            it, each input, folder or file is a point.
        repo: A Git repository, which gives the order and names each change's commits.
        per: A label with a series for each value. Benchmarks are separate series unasked.
        metric: The metric to follow. A point's value is the median of its runs.
        fail_if_worse: Sets ``gate``, which fails if the newest point is worse by more than this
            share (0.05 or ``"5%"``), and by more than noise explains.
        allow: The codes of notes that should not keep the gate from passing.
        selection: ``where``, ``warmup`` and the options of ``load``. ``by`` acts as ``per``.

    Returns:
        A :class:`HistoryResult`, whose ``series`` each have ``changes``, ``blips``, ``drifts``
        and ``newest``.

    Example:
        >>> import pandas as pd
        >>> times = [50, 51, 49, 50, 52, 50, 49, 51, 60, 61, 59, 60, 62, 60]
        >>> nights = pd.DataFrame({"build": range(1, 15), "time_ms": times})
        >>> (series,) = rbstats.history(nights, over="build").series
        >>> [(each.at, each.verdict, round(each.ratio, 2)) for each in series.changes]
        [('9', 'worse', 1.2)]
        >>> series.newest.verdict
        'usual'
    """
    threshold, metric = threshold_and_metric(fail_if_worse, metric)
    allowed = check_allowed(as_list(allow))
    if unfit := [name for name in ("rename", "split_at") if selection.get(name)]:
        raise UsageError(f"{option(unfit[0])} does not apply to a history. Leave it out.")
    gathered = gather(inputs, selection, metric=metric)
    refuse_any_of_several(fail_if_worse, metric, kept_runs(gathered.batches))
    batches = gathered.batches
    if not kept_runs(batches):
        require_runs(batches)
    labels = [*as_list(selection.get("by")), *as_list(per)]
    timeline = timeline_of(batches, over=over, per=labels, metric=metric, repo=repo)
    points, notes = timeline.order.names, [*gathered.findings, *timeline.notes]
    if len(points) > _MOST_POINTS:
        raise UsageError(
            f"{timeline.over} has {len(points):,} values, and a history takes {_MOST_POINTS:,}. "
            f"Use a coarser label, or choose some with {option('where')}."
        )
    series = series_of(timeline.tracks, points, _commits_between(timeline, repo, notes))
    doubted = list(doubts(timeline, series))
    notes += [
        *_series_notes(series),
        *_machine_notes(series),
        *_disturbed_notes(series),
        *(each.note for each in doubted),
    ]
    named = batches if len(batches) < 3 else [joined("the inputs", batches)]
    notes += [note for note in quality.loading_notes(named) if note.code != "rows-ambiguous"]
    doubted = [each for each in doubted if each.note.code not in allowed]
    gate = None if threshold is None else apply_gate(timeline, series, threshold, doubted)
    basis = timeline.order.basis
    result = HistoryResult(batches, (), timeline.over, points, basis, series, gate)
    return replace(result, findings=[*_shared_noise_notes(result), *notes])


def _commits_between(
    timeline: Timeline, repo: str | os.PathLike[str] | None, notes: list[Finding]
) -> Between:
    """Without a repository, only the measured commit is known, if its runs carry its subject."""

    @cache
    def between(after: str, at: str) -> Entries[Commit]:
        if repo is None:
            labels = timeline.points[at][0].labels
            known = "subject" in labels and "commit" in labels
            return Entries([Commit(labels["commit"], labels["subject"])] if known else [])
        old, new = timeline.order.commits[after], timeline.order.commits[at]
        if old == new:
            finding = f"{short(after)} and {short(at)} measured the same commit, yet differ."
            notes.append(Note("same-commit", finding, "Look at the machine and the dependencies."))
        elif Repository(repo).between(new, old):
            finding = f"{short(after)} is not an ancestor of {short(at)}."
            remedy = "The change may come from leaving its branch. Keep one branch in a history."
            notes.append(Note("other-branch", finding, remedy))
        return Entries(Commit(*each) for each in Repository(repo).between(old, new))

    return between


def _series_notes(series: Sequence[Series]) -> Iterator[Finding]:
    if few := [each.name for each in series if each.points < FEWEST_POINTS]:
        yield Note(
            "too-few-points",
            f"Not searched, with fewer than {FEWEST_POINTS} points: {listing(few)}.",
            f"With several runs at each, compare them with {option('baseline', 'previous')}.",
        )
    searched = [each for each in series if each.points >= FEWEST_POINTS]
    values = {each.name: each._track.values for each in searched}
    if flat := [name for name, own in values.items() if np.nanmin(own) == np.nanmax(own)]:
        finding = f"Exactly the same at every point: {listing(flat)}."
        remedy = "That suits a count. For a timing, check that it is measured afresh, and finely."
        yield Note("constant-series", finding, remedy)


def _shared_noise_notes(result: HistoryResult) -> Iterator[Finding]:
    if points := [short(move.at) for move in result.moves if move.may_be_the_machine]:
        yield Note(
            "shared-noise",
            f"The series that changed at {listing(points)} also rise and fall together from point "
            "to point, as when CI runs on machines of different speeds. A spell on one kind of "
            "machine would look the same.",
            "Confirm it by measuring the two commits side by side, with `rbstats versus`.",
        )


def _machine_notes(series: Sequence[Series]) -> Iterator[Finding]:
    for each in series:
        for change in each.changes:
            old, new = (
                {run.origin.machine or run.labels.get("machine") for run in each._track.cells[at]}
                for at in (change.after, change.at)
            )
            if old != new and all(old | new):
                finding = f"The machine changed at {short(change.at)}, where a series did."
                yield Note("machine-changed", finding, "Measure both points on one machine.")


def _disturbed_notes(series: Sequence[Series]) -> Iterator[Finding]:
    """A busy machine only ever slows a run, so a real change shows in the quickest runs too."""

    def best(track: Track, point: str) -> float | None:
        values = Batch("", tuple(track.cells[point])).values(track.metric.name)
        is_telling = len(values) > 2 and values.min() > 0
        return (
            float(values.min() if track.metric.sign > 0 else values.max()) if is_telling else None
        )

    for each in series:
        for change in each.changes:
            old, new = best(each._track, change.after), best(each._track, change.at)
            size = math.log(change.ratio) if change.ratio else 0.0
            if old and new and abs(size) > 0.1 and math.log(new / old) / size < 0.25:
                yield Note(
                    "change-unconfirmed",
                    f"{each.name} changed at {short(change.at)}, but its quickest run there did "
                    "not.",
                    "The machine may have been busy. Confirm it with `rbstats versus`.",
                )
