"""The result of ``compare``: its public attributes, which are also its JSON."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from rbstats.analysis.compare import layout, wording
from rbstats.analysis.compare.breakdown import Share
from rbstats.analysis.compare.change import Verdict
from rbstats.analysis.compare.comparison import Comparison
from rbstats.analysis.compare.family import Judgement
from rbstats.analysis.compare.gate import Gate
from rbstats.analysis.compare.same_work import Doubt
from rbstats.analysis.options import Criteria
from rbstats.analysis.percentiles import Profile, request_profile
from rbstats.analysis.result import BatchEntry, ByName, Entries, Entry, Record, Result, as_json, key
from rbstats.model.metrics import Metric
from rbstats.model.units import Direction
from rbstats.show.document import Block


@dataclass(frozen=True, eq=False, repr=False)
class MetricEntry(Entry):
    """One metric on both sides. All but its name are None where it could not be tested.

    ``ratio`` is the candidate over the baseline, and ``low`` and ``high`` are its interval;
    ``difference`` is the same in the metric's ``unit``. ``p`` is its own rank test's, and
    ``p_adjusted``, which allows for the other tests, gives the ``verdict``.
    """

    metric: str
    unit: str | None
    direction: Direction | None
    baseline_runs: int | None
    candidate_runs: int | None
    baseline_median: float | None
    candidate_median: float | None
    difference: float | None
    difference_low: float | None
    difference_high: float | None
    ratio: float | None
    low: float | None
    high: float | None
    confidence: float | None
    method: str | None
    p: float | None
    p_adjusted: float | None
    verdict: Verdict | None


@dataclass(frozen=True, eq=False, repr=False)
class ShareEntry(MetricEntry):
    """An endpoint or a part. ``contribution`` is the seconds that it adds to the average request.

    It is None for a count, and for a part such as GC that overlaps the others.
    """

    name: str
    contribution: float | None


@dataclass(frozen=True, eq=False, repr=False)
class RequestTest(Entry):
    """Mann-Whitney on the pooled requests. It describes the runs in hand, and decides nothing."""

    u: float
    p: float
    chance_faster: float


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonEntry(Entry):
    """A candidate against its baseline, in one ``group`` if there are several.

    ``verdict``, ``ratio``, ``low``, ``high`` and ``p`` are those of the deciding metric, the first
    of ``metrics``. ``endpoints`` and ``parts`` say where the change is and why, if the runs can.
    """

    _comparison: Comparison
    _criteria: Criteria
    baseline: str
    candidate: str
    group: str | None
    verdict: Verdict | None
    ratio: float | None
    low: float | None
    high: float | None
    p: float | None
    runs_needed: int | None
    metrics: ByName[MetricEntry]

    @key
    def message(self) -> str:
        return wording.meaning(self._comparison, self._criteria)

    @key
    def endpoints(self) -> Entries[ShareEntry]:
        return _shares(self._comparison.breakdown.endpoints)

    @key
    def parts(self) -> Entries[ShareEntry]:
        return _shares(self._comparison.breakdown.parts)

    @key
    def request_test(self) -> RequestTest | None:
        found = self._comparison.overlap
        return RequestTest(found.u, found.p, found.chance_lower) if found else None


@dataclass(frozen=True, eq=False, repr=False)
class GeometricMean(Entry):
    """Of a candidate's ratios over all groups. It describes, and decides nothing."""

    baseline: str
    candidate: str
    ratio: float | None


@dataclass(frozen=True, eq=False, repr=False)
class ComparedBatch(BatchEntry):
    """A batch, with the percentiles of its pooled requests."""

    _find_profile: Callable[[], Profile]

    @key
    def request_percentiles(self) -> dict[str, float | None] | None:
        return profile.as_dict() if (profile := self._find_profile()).size else None


_OF_THE_ONLY_COMPARISON = (
    "baseline", "candidate", "group", "verdict", "message", "ratio", "low", "high", "p",
    "runs_needed", "metrics", "endpoints", "parts", "request_test",
)  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class CompareResult(Result):
    """What :func:`rbstats.compare` found.

    Attributes:
        comparisons: One for each candidate and group. If there is only one, its attributes, such
            as ``verdict`` and ``ratio``, are the result's too.
        gate: Its ``status``, ``threshold`` and ``reason``; None without ``fail_if_worse``.
        doubts: The codes of the notes that say that the sides did not do the same work.
        geometric_means: With groups, each candidate's typical ratio.
        alpha, margin, effect: As they were given.
    """

    alpha: float
    margin: float
    effect: float
    gate: Gate | None
    _comparisons: Sequence[Comparison]
    _doubts: Sequence[Doubt]
    _levels: Sequence[float]
    _per: str | None
    _baseline: str | None
    _paired_by: Sequence[str]

    @key
    def batches(self) -> Entries[ComparedBatch]:
        return Entries(
            ComparedBatch(batch, partial(self._profile, i)) for i, batch in enumerate(self.inputs)
        )

    @key
    def comparisons(self) -> Entries[ComparisonEntry]:
        return Entries(_entry(each, self._criteria) for each in self._comparisons)

    @key
    def doubts(self) -> list[str]:
        return list(dict.fromkeys(doubt.note.code for doubt in self._doubts))

    @key
    def geometric_means(self) -> Entries[GeometricMean]:
        groups = layout.by_candidate(self._comparisons) if self._per else {}
        return Entries(
            GeometricMean(*names, layout.geometric_mean(own)) for names, own in groups.items()
        )

    @property
    def headline(self) -> str:
        """The verdict, its size, and whatever else moved or is in doubt."""
        return wording.headline(
            self._comparisons, self.inputs, self._doubts, self._criteria, self._per
        )

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_THE_ONLY_COMPARISON:
            raise AttributeError(f"the result of compare has no attribute {name!r}")
        if len(self._comparisons) > 1:
            raise AttributeError(
                f"this result has {len(self._comparisons)} comparisons, each with its own {name}: "
                f"use result.comparisons[0].{name}"
            )
        return getattr(self.comparisons[0], name)

    def __dir__(self) -> list[str]:
        return [
            *super().__dir__(),
            *(_OF_THE_ONLY_COMPARISON if len(self._comparisons) == 1 else ()),
        ]

    @property
    def _criteria(self) -> Criteria:
        return Criteria(self.alpha, self.margin, self.effect)

    @cached_property
    def _profiles(self) -> list[Profile]:
        with ThreadPoolExecutor(3) as pool:  # NumPy works on each batch on its own core.
            return list(pool.map(partial(request_profile, levels=self._levels), self.inputs))

    def _profile(self, index: int) -> Profile:
        return self._profiles[index]

    def _verdict_blocks(self) -> list[Block]:
        return layout.findings(
            self._comparisons, self.gate, bool(self._doubts), self._criteria, self._per
        )

    def _percentile_table(self) -> list[Block]:
        """Empty with groups, which pooling would mix."""
        if self._per is not None:
            return []
        return layout.percentile_table(self._comparisons, self.inputs, self._profiles)

    def _blocks(self) -> list[Block]:
        return layout.folded(self._verdict_blocks(), self._percentile_table())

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


def _entry(comparison: Comparison, criteria: Criteria) -> ComparisonEntry:
    """The primary metric comes first, even when it could not be tested."""
    first = MetricEntry(**_figures(comparison.metric, comparison.primary))
    rest = (MetricEntry(**_figures(each.change.metric, each)) for each in comparison.others)
    sides, metrics = comparison.sides, ByName({each.metric: each for each in (first, *rest)})
    return ComparisonEntry(
        comparison, criteria, sides.baseline.name, sides.candidate.name, sides.group,
        first.verdict, first.ratio, first.low, first.high, first.p, comparison.runs_needed, metrics,
    )  # fmt: skip


def _shares(shares: Sequence[Share]) -> Entries[ShareEntry]:
    return Entries(
        ShareEntry(
            **_figures(each.judgement.change.metric, each.judgement),
            name=each.name,
            contribution=each.contribution,
        )
        for each in shares
    )


def _figures(metric: Metric, judgement: Judgement | None) -> Record:
    change = judgement and judgement.change
    gap, ratio = change and change.difference, change and change.ratio
    return {
        "metric": metric.name,
        "unit": metric.unit or None,
        "direction": metric.direction,
        "baseline_runs": change and change.runs[0],
        "candidate_runs": change and change.runs[1],
        "baseline_median": change and change.baseline_median,
        "candidate_median": change and change.candidate_median,
        "difference": gap and gap.estimate,
        "difference_low": gap and gap.low,
        "difference_high": gap and gap.high,
        "ratio": ratio and ratio.estimate,
        "low": ratio and ratio.low,
        "high": ratio and ratio.high,
        "confidence": gap and gap.confidence,
        "method": change and change.test.method,
        "p": change and change.test.p,
        "p_adjusted": judgement and judgement.p_adjusted,
        "verdict": judgement and judgement.verdict,
    }
