"""The result of ``history``."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from rbstats.analysis.gate import Gate
from rbstats.analysis.history.series import Change, Commit, Newest, Series, Stretch, magnitude
from rbstats.analysis.order import Basis
from rbstats.analysis.result import Entries, Entry, Record, Result, key
from rbstats.model.findings import Finding


@dataclass(frozen=True, eq=False, repr=False)
class Move(Entry):
    """A point, ``at``, where series changed: the names of those now ``worse`` and ``better``.

    ``commits`` are those that may have made any of these changes. ``may_be_the_machine`` is
    true where a spell on a slower or faster machine would look the same.
    """

    at: str
    changes: Sequence[tuple[Series, Change]] = field(repr=False)  # The largest first.

    @key
    def worse(self) -> list[str]:
        return [series.name for series, change in self.changes if change.verdict == "worse"]

    @key
    def better(self) -> list[str]:
        return [series.name for series, change in self.changes if change.verdict == "better"]

    @key
    def commits(self) -> Entries[Commit]:
        return max((change.commits for _, change in self.changes), key=len)

    @key
    def may_be_the_machine(self) -> bool:
        """Series that always swing together all swung, and no further than they often do."""
        alike = sum(change.is_like_shared_noise for _, change in self.changes)
        return alike >= 3 and 2 * alike >= len(self.changes) and not (self.worse and self.better)


def largest(
    suite: Sequence[Series], kind: Literal["changes", "blips", "drifts"]
) -> list[tuple[Series, Any]]:
    """Every change, blip or drift beside its series, the largest first."""
    pairs = ((series, found) for series in suite for found in getattr(series, kind))
    return sorted(pairs, key=lambda pair: -magnitude(pair[1].ratio))


def moves_in(suite: Sequence[Series]) -> Entries[Move]:
    by_point: dict[str, list[tuple[Series, Change]]] = {}
    for series, change in largest(suite, "changes"):
        by_point.setdefault(change.at, []).append((series, change))
    moves = (Move(at, changes) for at, changes in by_point.items())
    return Entries(sorted(moves, key=lambda move: (-len(move.changes), -len(move.worse))))


@dataclass(frozen=True, eq=False, repr=False)
class HistoryResult(Result):
    """When each benchmark changed.

    Attributes:
        over: The label that tells the points apart.
        order: The points' names, oldest first.
        ordered_by: What gave that order: ``repo``, ``dates``, ``label`` or ``rows``.
        series: Each :class:`Series`, by position or by name.
        gate: Its ``status``, ``threshold``, ``code`` and ``reason``, if one was asked for.
        moves: A :class:`Move` for each point that changed a series, those that changed most first.
    """

    words = "history"

    over: str
    order: list[str]
    ordered_by: Basis
    series: Entries[Series]
    gate: Gate | None
    doubts: Sequence[Finding] = field(repr=False)  # Those that were not waived.
    commits: Mapping[str, str] = field(repr=False)  # Each point's hash, if there is a repository.

    @key
    def moves(self) -> Entries[Move]:
        return moves_in(self.series)

    @property
    def failed(self) -> list[Series]:
        """The series that ran at the newest point, and measured nothing."""
        ran = (each for each in self.series if self.order[-1] in each.runs_at)
        return [each for each in ran if math.isnan(each.values[-1])]

    def at_newest(self, *verdicts: str) -> list[tuple[Series, Newest]]:
        """The series that have these verdicts at the newest point, the largest of each first."""
        pairs = [(s, s.newest) for s in self.series if s.newest and s.newest.at == self.order[-1]]
        pairs.sort(key=lambda pair: -magnitude(pair[1].ratio))
        return [pair for verdict in verdicts for pair in pairs if pair[1].verdict == verdict]

    def records(self) -> list[Record]:
        """A row for each change, drift and blip, and for each series' newest point."""
        records = []
        for each in self.series:
            records += [_record(each, "change", x.after, x.at, x) for x in each.changes]
            records += [_record(each, "drift", x.from_, x.to, x) for x in each.drifts]
            records += [_record(each, "blip", x.from_, x.to, x) for x in each.blips]
            if each.newest:
                records.append(_record(each, "newest", None, each.newest.at, each.newest))
        return records


def _record(
    series: Series, kind: str, first: str | None, last: str, found: Change | Stretch | Newest
) -> Record:
    where = {"series": series.name, "metric": series.metric, "finding": kind, "from": first}
    names = "verdict", "ratio", "low", "high", "earliest", "latest"
    commits = None
    if isinstance(found, Change):
        commits = "; ".join(f"{commit.hash} {commit.subject}" for commit in found.commits)
    return {**where, "to": last, **{x: getattr(found, x, None) for x in names}, "commits": commits}
