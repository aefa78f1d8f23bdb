"""What ``bisect`` follows from commit to commit, and its result."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from rbstats.analysis.compare.change import DECIDED, Change
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.result import Entries, Entry, Record, Result, as_json, key
from rbstats.model.metrics import PARTS
from rbstats.model.run import Run
from rbstats.stats.bisection import Block, Span

_ONLY_A_PART = (*PARTS, "busy", "waiting", "startup")  # And boots that competed.


@dataclass(frozen=True, eq=False, repr=False)
class Followed(Entry):
    """A ``metric`` of a ``benchmark``, of an ``endpoint``, or of the whole, that moved.

    ``verdict`` is ``worse`` or ``better``. A count is that of the endpoint's typical request.
    """

    metric: str
    benchmark: str | None
    endpoint: str | None
    verdict: str
    is_count: bool = field(repr=False, default=False)
    has_ratio: bool = field(repr=False, default=False)

    def comparison_in(self, result: CompareResult) -> Comparison | None:
        """None if the two commits cannot be compared in it."""
        own = (each for each in result.comparisons if each.group == self.benchmark)
        return next((each for each in own if each.sides.pairs and not each.unlike), None)

    def change_in(self, comparison: Comparison) -> Change | None:
        if self.endpoint is not None:
            own = (each for each in comparison.endpoints if each.name == self.endpoint)
            return None if self.is_count else next(own, None)
        return next((each for each in comparison.changes if each.metric == self.metric), None)

    def blocks_in(self, result: CompareResult, span: Span) -> list[Block]:
        """Gaps between logarithms where there are ratios, and else between values."""
        if (comparison := self.comparison_in(result)) is None:
            return []
        blocks = []
        for run, old, new in self._values(comparison):
            gap = math.log(new / old) if self.has_ratio and min(old, new) > 0 else new - old
            is_first = run.origin.design and run.origin.design.position == 1
            blocks += [Block(span, gap, 1 if is_first else -1)] * math.isfinite(gap)
        return blocks

    def _values(self, comparison: Comparison) -> Iterator[tuple[Run, float, float]]:
        if self.is_count:
            for pair in comparison.sides.pairs or ():
                counts = (
                    comparison.breakdown.count(x, self.endpoint or "", self.metric) for x in pair
                )
                yield pair[0], next(counts), next(counts)
        elif change := self.change_in(comparison):
            yield from zip(
                change.sample.old_runs, change.sample.old, change.sample.new, strict=True
            )

    def size_in(self, result: CompareResult) -> float:
        """The typical gap, on the scale of the blocks."""
        comparison = self.comparison_in(result)
        if comparison and (change := self.change_in(comparison)):
            return math.log(change.ratio) if self.has_ratio and change.ratio else change.difference
        return float(np.median([each.gap for each in self.blocks_in(result, Span(0, 0))] or [0]))

    def is_below(self, size: float, result: CompareResult) -> bool:
        """Whether its change there is surely short of one of this size."""
        comparison = self.comparison_in(result)
        if not comparison or not (change := self.change_in(comparison)):
            return True
        ends = change.difference_low, change.difference_high
        if self.has_ratio and change.low and change.high:
            ends = math.log(change.low), math.log(change.high)
        return all(end is not None and end / size < 1 for end in ends)

    def shows_in(self, result: CompareResult) -> bool:
        """Whether it surely moved in the same way there."""
        if (comparison := self.comparison_in(result)) is None:
            return False
        if self.is_count:
            return any(vars(each) == vars(self) for each in _counts(comparison))
        change = self.change_in(comparison)
        return bool(change and change.verdict == self.verdict)


def what_moved(ends: CompareResult, *, only_the_first: bool) -> list[Followed]:
    """What to follow in turn: a count, which is exact, and then what the user cares about.

    That is the clearest change in speed, or else in another metric. Bad news comes first.
    """
    speed: list[tuple[Change, Comparison, str | None]] = []
    others: list[tuple[Change, Comparison, str | None]] = []
    counts: list[Followed] = []
    for each in (each for each in ends.comparisons if not each.unlike):
        speed += [(each.primary, each, None)] if each.primary and each.verdict in DECIDED else []
        if not only_the_first:
            endpoints = each.endpoints if len(each.endpoints) > 1 else ()
            speed += [(x, each, x.name) for x in endpoints if x.moved(ends.margin)]
            rest = (x for x in each.others if x.metric not in _ONLY_A_PART)
            others += [(x, each, None) for x in rest if x.moved(2 * ends.margin)]
            counts += _counts(each)
    if not (moved := speed or others):
        return counts[:1]
    change, own, endpoint = min(moved, key=lambda x: (x[0].verdict != "worse", x[0].p))
    verdict = change.verdict or ""
    main = Followed(change.metric, own.group, endpoint, verdict, has_ratio=bool(change.ratio))
    alike = [x for x in counts if x.verdict == verdict and endpoint in (None, x.endpoint)]
    return [*alike[:1], main]


def _counts(comparison: Comparison) -> Iterator[Followed]:
    for each in comparison.counts:
        verdict = "worse" if each.after > each.before else "better"
        yield Followed(each.name, comparison.group, each.endpoint, verdict, is_count=True)


@dataclass(frozen=True, eq=False, repr=False)
class Range(Entry):
    """The ``commits`` after ``good``, up to and with ``bad``. Both are full hashes."""

    good: str
    bad: str
    commits: int


@dataclass(frozen=True, eq=False, repr=False)
class Step(Range):
    """Two commits that were compared: at which ``stage``, and in how many ``blocks``.

    ``share`` is how much of the whole change showed between them.
    """

    stage: Literal["ends", "search", "confirm"]
    blocks: int
    share: float | None


@dataclass(frozen=True, eq=False, repr=False)
class BisectResult(Result):
    """What :func:`rbstats.bisect` found. Commits are given by their full hashes.

    Attributes:
        verdict: ``found``, ``no-change`` or ``inconclusive``.
        culprit, subject: The commit that was found, and the first line of its message.
        candidates: The commits that may be to blame, oldest first.
        probability: The chance that one of the candidates is.
        comparison: The fresh runs that confirm the change, with its ``causes``; else ``ends``.
        ends: The bad end against the good one.
        followed: The ``metric``, ``benchmark`` and ``endpoint`` whose change was searched for.
        explained: The share of that change which the candidates make, if it was confirmed.
        remaining: If they surely do not make all of it, the ranges to search next.
        skipped: The commits that were passed over, each with the reason.
        steps: Each pair of commits that was compared.
    """

    words = "bisect"

    verdict: Literal["found", "no-change", "inconclusive"]
    comparison: Comparison
    ends: Comparison
    steps: Entries[Step]
    subjects: dict[str, str] = field(repr=False)
    followed: Followed | None = None
    candidates: list[str] = field(default_factory=list)
    probability: float | None = None
    explained: float | None = None
    remaining: Entries[Range] = field(default_factory=Entries)
    skipped: dict[str, str] = field(default_factory=dict)
    merged: Sequence[str] = field(repr=False, default=())  # The parents of a culprit that merges.
    fork: str | None = field(repr=False, default=None)  # Where the good end left the main line.

    @key
    def culprit(self) -> str | None:
        return self.candidates[0] if self.verdict == "found" else None

    @key
    def subject(self) -> str | None:
        return self.subjects[self.culprit] if self.culprit else None

    def records(self) -> list[Record]:
        """A row for each step."""
        answer = {"verdict": self.verdict, "culprit": self.culprit}
        return [answer | as_json(step) for step in self.steps]
