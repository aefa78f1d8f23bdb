"""The result of ``compare``: its public attributes, which are also its JSON."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from rbstats.analysis.compare.breakdown import Breakdown, CountChange, NamedChange
from rbstats.analysis.compare.change import DECIDED, Change, Verdict
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.gate import Gate
from rbstats.analysis.inputs import Criteria
from rbstats.analysis.metrics import Profile, request_profile
from rbstats.analysis.result import (
    BatchEntry,
    ByName,
    Entries,
    Entry,
    Record,
    Result,
    as_json,
    key,
    worded,
)
from rbstats.model.causes import Cause, QueryChange, Traced
from rbstats.model.findings import Finding
from rbstats.model.metrics import Metric
from rbstats.stats import mann_whitney


class Untested(Entry):
    """A metric that could not be tested. It has the keys of a change, and None for each figure."""

    def __init__(self, metric: Metric) -> None:
        known = {"metric": metric.name, "unit": metric.unit or None, "direction": metric.direction}
        vars(self).update(dict.fromkeys(self.json_keys()) | known)

    def json_keys(self) -> list[str]:
        return [each.name for each in fields(Change) if each.repr]


@dataclass(frozen=True, eq=False, repr=False)
class RequestTest(Entry):
    """Mann-Whitney on the pooled requests. It describes the runs in hand, and decides nothing."""

    u: float
    p: float
    chance_faster: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Entry):
    """A candidate against its baseline, in one ``group`` if there are several.

    ``verdict``, ``ratio``, ``low``, ``high`` and ``p`` are those of the deciding metric, the first
    of ``metrics``. ``endpoints`` and ``parts`` say where the change is and why, if the runs can.
    """

    sides: Sides = field(repr=False)
    criteria: Criteria = field(repr=False)
    metric: Metric = field(repr=False)
    primary: Change | None = field(repr=False)  # None where the metric could not be tested.
    others: Sequence[Change] = field(repr=False)
    unlike: Sequence[Finding] = field(repr=False)  # Why it is not comparable, if it is not.
    seed_dependent: bool = field(repr=False)
    lost_runs: bool = field(repr=False)  # So many that the candidate is called better in nothing.
    baseline: str
    candidate: str
    group: str | None
    verdict: Verdict | None
    ratio: float | None
    low: float | None
    high: float | None
    p: float | None
    runs_needed: int | None

    @key
    def metrics(self) -> ByName[Change | Untested]:
        first = {self.metric.name: self.primary or Untested(self.metric)}
        return ByName(first | {each.metric: each for each in self.others})

    message = worded("compare", "meaning")

    @key
    def endpoints(self) -> Entries[NamedChange]:
        return Entries(self.breakdown.endpoints)

    @key
    def parts(self) -> Entries[NamedChange]:
        return Entries(self.breakdown.parts)

    @key
    def counts(self) -> Entries[CountChange]:
        return Entries(self.breakdown.counts)

    @key
    def causes(self) -> list[Cause]:
        return self.traced.causes if self.traced else []

    @key
    def queries(self) -> list[QueryChange]:
        return self.traced.queries if self.traced else []

    @key
    def explained(self) -> float | None:
        """The share of the change in time that the causes make up, if that is sure."""
        timings = (each for each in self.changes if each.metric in ("mean", "time"))
        if not self.traced or (whole := next(timings, None)) is None or self.verdict not in DECIDED:
            return None
        share = sum(each.seconds for each in self.causes) / (whole.difference or math.inf)
        return min(max(share, 0.0), 1.0)

    @cached_property
    def traced(self) -> Traced | None:
        found = (run.measured.traced for run in self.sides.candidate.members[::-1])
        is_whole = self.group is None and not self.unlike
        return next((x for x in found if x and x.against == self.baseline and is_whole), None)

    @key
    def request_test(self) -> RequestTest | None:
        """Something useful to say when the runs are too few to decide."""
        if self.verdict != "too-few-runs" or any(b.single_timings for b in self.sides.both):
            return None
        old, new = (batch.pooled() for batch in self.sides.both)
        found = mann_whitney.overlap(old, new) if old and new else None
        return RequestTest(found.u, found.p, found.chance_lower) if found else None

    @cached_property
    def breakdown(self) -> Breakdown:
        unlike = frozenset(each.code for each in self.unlike)
        return Breakdown(self.sides, self.criteria, unlike, self.lost_runs)

    @property
    def changes(self) -> list[Change]:
        """Each metric that was tested."""
        return [*([self.primary] if self.primary else []), *self.others]

    @property
    def stands_out(self) -> bool:
        primary = self.primary
        return bool(primary and self.verdict and (self.verdict in DECIDED or primary.looks_changed))

    def rank(self) -> tuple[int, float]:
        """A sort key: worse, better, those that look changed, then the rest; the largest first."""
        if self.primary is None:
            return 4, 0.0
        tier = {"worse": 0, "better": 1}.get(self.verdict or "", 3 - self.stands_out)
        return tier, -abs(self.primary.share)


@dataclass(frozen=True, eq=False, repr=False)
class GeometricMean(Entry):
    """Of a candidate's ratios over all groups. It describes, and decides nothing."""

    baseline: str
    candidate: str
    ratio: float | None


@dataclass(frozen=True, eq=False, repr=False)
class ComparedBatch(BatchEntry):
    """A batch, with the percentiles of its pooled requests."""

    levels: Sequence[float] = field(repr=False)

    @cached_property
    def profile(self) -> Profile:
        return request_profile(self.batch, self.levels)

    @key
    def request_percentiles(self) -> dict[str, float | None] | None:
        return self.profile.as_dict() if self.profile.size else None


_OF_THE_ONLY_COMPARISON = (
    "baseline", "candidate", "group", "verdict", "message", "ratio", "low", "high", "p",
    "runs_needed", "metrics", "endpoints", "parts", "counts", "causes", "queries",
    "explained", "request_test",
)  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class CompareResult(Result):
    """What :func:`rbstats.compare` found.

    Attributes:
        comparisons: One for each candidate and group. If there is only one, its attributes, such
            as ``verdict`` and ``ratio``, are the result's too.
        gate: Its ``status``, ``threshold``, ``code`` and ``reason``; None without a limit.
        doubts: The codes of the notes that keep a gate from passing, less those allowed.
        geometric_means: With groups, each candidate's typical ratio.
        alpha, margin, effect: As they were given.
    """

    words = "compare"

    alpha: float
    margin: float
    effect: float
    gate: Gate | None
    comparisons: Entries[Comparison]
    standing: Sequence[Finding] = field(repr=False)  # The doubts, the gravest first.
    levels: Sequence[float] = field(repr=False)
    per: str | None = field(repr=False)
    chosen_baseline: str | None = field(repr=False)
    paired_by: Sequence[str] = field(repr=False)

    @key
    def batches(self) -> Entries[ComparedBatch]:
        return Entries(ComparedBatch(batch, self.levels) for batch in self.inputs)

    @key
    def doubts(self) -> list[str]:
        return list(dict.fromkeys(each.code for each in self.standing))

    @key
    def geometric_means(self) -> Entries[GeometricMean]:
        means = []
        for names, own in self.by_candidate.items() if self.per else ():
            ratios = [each.ratio for each in own if each.ratio and not each.unlike]
            mean = statistics.geometric_mean(ratios) if len(ratios) == len(own) else None
            means.append(GeometricMean(*names, mean))
        return Entries(means)

    @property
    def by_candidate(self) -> dict[tuple[str, str], list[Comparison]]:
        """The comparisons of each (baseline, candidate)."""
        groups: dict[tuple[str, str], list[Comparison]] = {}
        for each in self.comparisons:
            groups.setdefault((each.baseline, each.candidate), []).append(each)
        return groups

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_THE_ONLY_COMPARISON:
            raise AttributeError(f"the result of compare has no attribute {name!r}")
        if len(self.comparisons) > 1:
            raise AttributeError(
                f"this result has {len(self.comparisons)} comparisons, each with its own {name}: "
                f"use result.comparisons[0].{name}"
            )
        return getattr(self.comparisons[0], name)

    def __dir__(self) -> list[str]:
        own = _OF_THE_ONLY_COMPARISON if len(self.comparisons) == 1 else ()
        return [*super().__dir__(), *own]

    def records(self) -> list[Record]:
        return [
            {
                "baseline": each.baseline,
                "candidate": each.candidate,
                "group": each.group,
                **as_json(metric),
                "primary": index == 0,
                "runs_needed": None if index else each.runs_needed,
            }
            for each in self.comparisons
            for index, metric in enumerate(each.metrics.values())
        ]
