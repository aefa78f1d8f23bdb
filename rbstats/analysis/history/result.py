"""The result of ``history``, and what it says."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from rbstats.analysis.compare.gate import Gate
from rbstats.analysis.history.series import Change, Commit, Newest, Series, Stretch
from rbstats.analysis.history.wording import magnitude, moved_by, short, signed, span
from rbstats.analysis.order import Basis
from rbstats.analysis.result import Entries, Entry, Record, Result, key
from rbstats.model import numbers
from rbstats.phrases import counted, listing, tallied
from rbstats.show.document import Block, Table
from rbstats.stats.history import FEWEST_POINTS

_MOST_ROWS = 10
_BASES = {
    "repo": "in the repository's order",
    "dates": "in the order of the runs' dates",
    "label": "in the order of their names",
    "rows": "in the order read",
}


@dataclass(frozen=True, eq=False, repr=False)
class Move(Entry):
    """A point, ``at``, where series changed: the names of those now ``worse`` and ``better``.

    ``commits`` are those that may have made any of these changes. ``may_be_the_machine`` is
    true where a spell on a slower or faster machine would look the same.
    """

    at: str
    worse: list[str]
    better: list[str]
    commits: Entries[Commit]
    _changes: Sequence[tuple[Series, Change]]  # The largest first.

    @key
    def may_be_the_machine(self) -> bool:
        """Series that always swing together all swung, and no further than they often do."""
        alike = sum(change._like_shared_noise for _, change in self._changes)
        return alike >= 3 and 2 * alike >= len(self._changes) and not (self.worse and self.better)


@dataclass(frozen=True, eq=False, repr=False)
class HistoryResult(Result):
    """When each benchmark changed.

    Attributes:
        over: The label that tells the points apart.
        order: The points' names, oldest first.
        ordered_by: What gave that order: ``repo``, ``dates``, ``label`` or ``rows``.
        series: Each :class:`Series`, by position or by name.
        moves: A :class:`Move` for each point that changed a series, those that changed most first.
        gate: Its ``status``, ``threshold`` and ``reason``, if one was asked for.
    """

    over: str
    order: list[str]
    ordered_by: Basis
    series: Entries[Series]
    gate: Gate | None

    @key
    def moves(self) -> Entries[Move]:
        by_point: dict[str, list[tuple[Series, Change]]] = {}
        for each, change in self._changes:
            by_point.setdefault(change.at, []).append((each, change))
        moves = (
            Move(
                at,
                [each.name for each, change in own if change.verdict == "worse"],
                [each.name for each, change in own if change.verdict == "better"],
                max((change.commits for _, change in own), key=len),
                own,
            )
            for at, own in by_point.items()
        )
        return Entries(sorted(moves, key=lambda move: -len(move._changes)))

    @cached_property
    def _changes(self) -> list[tuple[Series, Change]]:
        """The largest first."""
        pairs = ((each, change) for each in self.series for change in each.changes)
        return sorted(pairs, key=lambda pair: -magnitude(pair[1].ratio))

    @cached_property
    def _unusual(self) -> list[tuple[Series, Newest]]:
        """The series that the newest point moved: the worse first, and then the largest."""
        pairs = [(s, s.newest) for s in self.series if s.newest and s.newest.at == self.order[-1]]
        pairs = [pair for pair in pairs if pair[1].verdict in ("worse", "better")]
        return sorted(pairs, key=lambda x: (x[1].verdict != "worse", -magnitude(x[1].ratio)))

    def _stretches(self, kind: Literal["blips", "drifts"]) -> list[tuple[Series, Stretch]]:
        pairs = ((each, stretch) for each in self.series for stretch in getattr(each, kind))
        return sorted(pairs, key=lambda pair: -magnitude(pair[1].ratio))

    @property
    def headline(self) -> str:
        if (most := max(each.points for each in self.series)) < FEWEST_POINTS:
            return f"Too few points to tell: a history needs {FEWEST_POINTS}, and this has {most}"
        worse = [pair for pair in self._unusual if pair[1].verdict == "worse"]
        if not worse:
            return self._main_finding()
        how = moved_by(worse[0][1].ratio, worse[0][0]._track.metric)
        which = f"in {len(worse)} series" if len(worse) > 1 else f"in {worse[0][0].name}: {how}"
        newest = f"The newest point, {short(self.order[-1])}, is worse {which}"
        return f"{self._main_finding()}. {newest}" if self._changes else newest

    def _main_finding(self) -> str:
        if self.moves and len(self.moves[0]._changes) > 1:
            move = self.moves[0]
            verdicts = ["worse"] * len(move.worse) + ["better"] * len(move.better)
            return (
                f"{self.over} {short(move.at)} moved {len(move._changes)} of "
                f"{len(self.series)} series: {tallied(verdicts)}"
                + (", but that may be the machine" if move.may_be_the_machine else "")
            )
        if self._changes:
            each, change = self._changes[0]
            place = f"at {self.over} {short(change.at)}"
            if change.earliest != change.latest:
                place = f"at or near {self.over} {short(change.at)}"
            more = f", the largest of {len(self._changes)} changes" if self._changes[1:] else ""
            how = moved_by(change.ratio, each._track.metric)
            return f"{each.name} got {change.verdict} {place}: {how}{more}"
        for each, drift in self._stretches("drifts"):
            how = moved_by(drift.ratio, each._track.metric)
            return (
                f"{each.name} slowly got {drift.verdict} from {span(drift.from_, drift.to)}: {how}"
            )
        subject = self.series[0].name if len(self.series) == 1 else f"{len(self.series)} series"
        blips = len(self._stretches("blips"))
        but = f", only {counted(blips, 'blip')}" if blips else ""
        return f"No lasting change was found in {subject}{but}"

    def _blocks(self) -> list[Block]:
        return [
            self._extent(),
            *self._moves_table(),
            *self._changes_table(),
            *self._commits_table(),
            *self._stretches_table("drifts", "Drifts: slow changes that no one point explains"),
            *self._stretches_table("blips", "Blips: brief changes that went away"),
            *self._newest_blocks(),
        ]

    def _extent(self) -> str:
        metrics = Counter(each._track.metric for each in self.series)
        what = listing((f"{m.name} ({m.direction} is better)" for m in metrics), 3)
        noises = sorted(each.noise for each in self.series if each.noise is not None)
        noise = ""
        if noises:
            usual = "" if len(noises) == 1 else "typically "
            size = numbers.percent(noises[len(noises) // 2])
            noise = f" The noise from point to point is {usual}{size}."
        return (
            f"{len(self.series):,} series of {what} over {counted(len(self.order), 'point')}, "
            f"{span(self.order[0], self.order[-1])}, {_BASES[self.ordered_by]}.{noise}"
        )

    def _moves_table(self) -> Iterator[Block]:
        if shared := [move for move in self.moves if len(move._changes) > 1]:
            rows = [
                [
                    short(move.at),
                    str(len(move.worse)),
                    str(len(move.better)),
                    f"{move._changes[0][0].name} ({signed(move._changes[0][1].ratio)})",
                ]
                for move in shared
            ]
            header = [self.over, "worse", "better", "largest change"]
            yield _table(header, rows, "Points that moved several series", (0, 3))

    def _changes_table(self) -> Iterator[Block]:
        places = {name: index for index, name in enumerate(self.order)}
        rows, aside = [], ""
        for each, c in self._changes:
            reach = max(places[c.at] - places[c.earliest], places[c.latest] - places[c.at])
            at = short(c.at) + (f" ({reach})" if reach else "")
            interval = numbers.change_range(c.low, c.high)
            rows.append([each.name, at, signed(c.ratio), interval, c.verdict])
            if reach and len(rows) <= _MOST_ROWS:
                aside = "In brackets: it may have begun up to that many points earlier or later."
        if rows:
            header = ["series", "first seen", "change", "95% interval", "verdict"]
            yield _table(header, rows, "Changes, the largest first", (0,), aside)

    def _commits_table(self) -> Iterator[Block]:
        shared = [move.at for move in self.moves[:_MOST_ROWS] if len(move._changes) > 1]
        commits = {move.at: move.commits for move in self.moves}
        rows = []
        for at in dict.fromkeys(
            [*shared, *(change.at for _, change in self._changes[:_MOST_ROWS])]
        ):
            own = [[short(commit.hash), commit.subject] for commit in commits[at]]
            if len(own) > 6:
                own = [*own[:5], ["", f"and {len(own) - 5:,} more, up to {own[-1][0]}"]]
            rows += [["" if index else short(at), *row] for index, row in enumerate(own)]
        if rows:
            header = ["first seen", "commit", "subject"]
            yield Table(header, rows, "The commits behind them", words=(0, 1, 2))

    def _stretches_table(self, kind: Literal["blips", "drifts"], title: str) -> Iterator[Block]:
        rows = [
            [each.name, short(own.from_), short(own.to), signed(own.ratio), own.verdict]
            for each, own in self._stretches(kind)
        ]
        if rows:
            yield _table(["series", "from", "to", "change", "verdict"], rows, title, (0,))

    def _newest_blocks(self) -> Iterator[Block]:
        point = self.order[-1]
        verdicts = [s.newest.verdict for s in self.series if s.newest and s.newest.at == point]
        judged = sorted((each for each in verdicts if each != "too-few-points"), reverse=True)
        if len(judged) == 1 == len(self.series):
            yield f"The newest point, {short(point)}, is {judged[0]}."
        elif judged:
            chance = " Noise alone makes one or two series in a hundred look worse."
            said = f"At the newest point, {short(point)}: {tallied(judged)}."
            yield said + (chance if len(judged) >= 10 and judged[0] == "worse" else "")
        rows = [
            [
                each.name,
                numbers.quantity(newest.level, each.unit),
                numbers.quantity(newest.value, each.unit, like=newest.level),
                signed(newest.ratio),
                newest.verdict,
            ]
            for each, newest in self._unusual
        ]
        if rows:
            yield _table(["series", "level", "newest", "change", "verdict"], rows, "", (0,))
        if self.gate:
            yield f"Gate {self.gate.status}: {self.gate.reason}."

    def records(self) -> list[Record]:
        """A row for each change, drift and blip, and for each series' newest point."""
        records = []
        for each in self.series:
            for c in each.changes:
                commits = "; ".join(f"{commit.hash} {commit.subject}" for commit in c.commits)
                more = {"low": c.low, "high": c.high, "earliest": c.earliest, "latest": c.latest}
                records.append(
                    _record(each, "change", c.after, c.at, c) | more | {"commits": commits}
                )
            for kind, stretches in (("drift", each.drifts), ("blip", each.blips)):
                records += [_record(each, kind, own.from_, own.to, own) for own in stretches]
            if each.newest:
                records.append(_record(each, "newest", None, each.newest.at, each.newest))
        return records


def _record(
    series: Series, kind: str, first: str | None, last: str, found: Change | Stretch | Newest
) -> Record:
    return {
        "series": series.name, "metric": series.metric, "finding": kind, "from": first, "to": last,
        "verdict": found.verdict, "ratio": found.ratio, "low": None, "high": None,
        "earliest": None, "latest": None, "commits": None,
    }  # fmt: skip


def _table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    title: str,
    words: Sequence[int],
    aside: str = "",
) -> Table:
    rest = len(rows) - _MOST_ROWS
    more = f"The CSV and JSON have {rest:,} more." if rest > 0 else ""
    return Table(header, rows[:_MOST_ROWS], title, f"{aside} {more}".strip(), words)
