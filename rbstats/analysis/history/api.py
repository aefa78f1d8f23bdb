"""``rbstats.history``: when each benchmark changed."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Unpack

from rbstats.analysis import quality
from rbstats.analysis.gate import Limits, apply_gate, standing_doubts
from rbstats.analysis.history import newest
from rbstats.analysis.history.notes import notes_on
from rbstats.analysis.history.result import HistoryResult
from rbstats.analysis.history.series import Commit, CommitsBetween, searched
from rbstats.analysis.history.timeline import Timeline, timeline_of
from rbstats.analysis.inputs import Input, Selection, as_list, gather
from rbstats.analysis.order import short
from rbstats.analysis.result import Entries
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, joined, kept_runs
from rbstats.model.findings import Finding
from rbstats.phrases import option
from rbstats.read.git import Repository
from rbstats.read.screening import require_runs

_MOST_POINTS = 20_000  # A search takes time in the points times the changes.


def history(
    *inputs: Input,
    over: str | None = None,
    repo: str | os.PathLike[str] | None = None,
    per: str | None = None,
    metric: str | None = None,
    fail_if_worse: Limits | None = None,
    since: str | int | None = None,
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
            share (0.05 or ``"5%"``), and by more than noise explains, at once or by creeping.
        since: The point from which the gate counts, which accepts whatever came before it.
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
    limit, metric = newest.limit_and_metric(fail_if_worse, metric)
    if unfit := [name for name in ("rename", "split_at") if selection.get(name)]:
        raise UsageError(f"{option(unfit[0])} does not apply to a history. Leave it out.")
    if since is not None and limit is None:
        raise UsageError(
            f"{option('since')} belongs to a gate. Add one, as in {option('fail_if_worse', '5%')}."
        )
    labels = [*as_list(selection.get("by")), *as_list(per)]
    gathered = gather(inputs, selection, [over or "commit", *labels], metric)
    batches = gathered.batches
    newest.refuse_any_of_several(fail_if_worse, metric, kept_runs(batches))
    if not kept_runs(batches):
        require_runs(batches)
    timeline = timeline_of(batches, over=over, per=labels, metric=metric, repo=repo)
    order = timeline.order.names
    if len(order) > _MOST_POINTS:
        raise UsageError(
            f"{timeline.over} has {len(order):,} values, and a history takes {_MOST_POINTS:,}. "
            f"Use a coarser label, or choose some with {option('where')}."
        )
    findings = [*gathered.findings, *timeline.findings, *newest.doubts_on_the_suite(timeline)]
    suite = searched(timeline.series, order, _commits_between(timeline, repo, findings))
    start = 0 if since is None else newest.place_of(since, order)
    checks = [] if limit is None else list(newest.checks_on(suite, order, limit, start))
    for index, series in enumerate(suite):
        findings += (own := list(newest.doubts_on(series, timeline)))
        grave = (x for x in standing_doubts(own, as_list(allow)) if x.effect == "blocks-verdict")
        if series.newest and series.newest.at == order[-1] and any(grave):
            suite[index] = replace(series, newest=replace(series.newest, verdict="not-comparable"))
    findings += [*notes_on(suite), *_loading_findings(batches)]
    # A point counts once, whether its rows are runs or requests.
    findings = [each for each in findings if each.code != "rows-ambiguous"]
    doubts = standing_doubts(findings, as_list(allow))
    gate = None if limit is None else apply_gate(checks, doubts, limit)
    return HistoryResult(
        batches, findings, timeline.over, order, timeline.order.basis, Entries(suite), gate, doubts,
        timeline.order.commits,
    )  # fmt: skip


def _loading_findings(batches: Sequence[Batch]) -> Iterator[Finding]:
    """A misread point moves the level, but other trouble at an old point was for its own gate."""
    whole = joined("the inputs", batches)
    for each in quality.loading_notes([whole] if batches[1:] else batches):
        if not each.blocks or each.kind.claim == "read" or each in whole.findings:
            yield each


def _commits_between(
    timeline: Timeline, repo: str | os.PathLike[str] | None, findings: list[Finding]
) -> CommitsBetween:
    """Without a repository, only the measured commit is known, if its runs carry its subject."""

    @cache
    def between(after: str, at: str) -> Entries[Commit]:
        if repo is None:
            labels = timeline.runs_at[at][0].labels
            known = "subject" in labels and "commit" in labels
            return Entries([Commit(labels["commit"], labels["subject"])] if known else [])
        old, new = timeline.order.commits[after], timeline.order.commits[at]
        if old == new or Repository(repo).between(new, old):
            key = "same-commit" if old == new else "other-branch"
            findings.append(Finding(key, after=short(after), at=short(at)))
        return Entries(Commit(*each) for each in Repository(repo).between(old, new))

    return between
