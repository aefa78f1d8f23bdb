"""The result of ``compare``."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from rbstats.analysis.compare import wording
from rbstats.analysis.compare.comparison import Comparison, Judgement
from rbstats.analysis.compare.gate import Gate
from rbstats.analysis.compare.sides import baseline_title
from rbstats.analysis.options import Standard
from rbstats.analysis.percentiles import Profile, profile_table, request_profile, request_title
from rbstats.analysis.result import Record, Result, batch_fields, run_counts
from rbstats.model.metrics import Metric
from rbstats.phrases import counted, listing, tallied
from rbstats.render import numbers
from rbstats.render.document import Block, Heading
from rbstats.stats import mann_whitney

_MOST_IN_FULL = 4


@dataclass(frozen=True, eq=False, repr=False)
class CompareResult(Result):
    comparisons: Sequence[Comparison]
    standard: Standard
    levels: Sequence[float]
    per: str | None
    gate: Gate | None

    @property
    def family(self) -> int:
        return sum(comparison.primary is not None for comparison in self.comparisons)

    @property
    def headline(self) -> str:
        first = self.comparisons[0]
        if len(self.comparisons) == 1:
            sides = first.sides
            paired = "" if sides.pairs is None else f", {counted(len(sides.pairs), 'pair')}"
            return (
                f"{sides.title}: {wording.verdict_word(first)} ({run_counts(sides.both)}{paired})"
            )
        verdicts = tallied(map(wording.verdict_word, self.comparisons))
        against = baseline_title(each.sides.baseline.name for each in self.comparisons)
        candidates = listing(dict.fromkeys(c.sides.candidate.name for c in self.comparisons), 3)
        counts = run_counts(
            [batch for each in self.comparisons for batch in each.sides.both], self._batches
        )
        per = f", per {self.per}" if self.per else ""
        return f"{candidates} against {against}{per}: {verdicts} ({counts})"

    def _blocks(self) -> list[Block]:
        return self.verdict_blocks() + self.percentile_table()

    def verdict_blocks(self) -> list[Block]:
        blocks: list[Block] = []
        if len(self.comparisons) == 1:
            blocks += self._in_full(self.comparisons[0])
        else:
            blocks += self._overview()
            if self.per is None and len(self.comparisons) <= _MOST_IN_FULL:
                for comparison in self.comparisons:
                    title = f"{comparison.sides.title}: {wording.verdict_word(comparison)}"
                    blocks += [Heading(title), *self._in_full(comparison, brief=True)]
        if self.gate:
            blocks.append(f"Gate {self.gate.status}: {self.gate.reason}.")
        return blocks

    def _in_full(self, comparison: Comparison, *, brief: bool = False) -> list[Block]:
        blocks: list[Block] = []
        if comparison.judgements:
            table = wording.metrics_table(comparison, self.standard, family=self.family)
            blocks.append(replace(table, footer="") if brief else table)
        blocks.append(wording.meaning(comparison, self.standard))
        if overlap := _overlap(comparison):
            blocks.append(wording.overlap_in_words(comparison, overlap))
        return blocks

    def _overview(self) -> list[Block]:
        blocks: list[Block] = []
        if self.per is None:
            names = [each.sides.candidate.name for each in self.comparisons]
            blocks.append(wording.overview_table(self.comparisons, names, "", self.standard))
        for (old, new), group in self._per_candidate().items():
            names = [each.sides.group or "" for each in group]
            table = wording.overview_table(group, names, self.per or "", self.standard)
            blocks.append(replace(table, title=f"{new} against {old}"))
            if (mean := _geometric_mean(group)) is not None:
                blocks.append(f"Geometric mean of the ratios, to describe: {numbers.change(mean)}.")
        if tested := next((each for each in self.comparisons if each.primary), None):
            blocks.append(wording.method(tested, self.family))
        needed = [each.runs_needed for each in self.comparisons if each.runs_needed]
        if needed and (self.per or len(self.comparisons) > _MOST_IN_FULL):
            blocks.append(wording.runs_needed_overall(self.comparisons, self.standard))
        return blocks

    def _per_candidate(self) -> dict[tuple[str, str], list[Comparison]]:
        groups: dict[tuple[str, str], list[Comparison]] = {}
        for each in self.comparisons if self.per else ():
            names = each.sides.baseline.name, each.sides.candidate.name
            groups.setdefault(names, []).append(each)
        return groups

    @cached_property
    def _profiles(self) -> list[Profile]:
        return [request_profile(batch, self.levels) for batch in self._batches]

    def percentile_table(self) -> list[Block]:
        """Empty under ``--per``, where pooling would mix the groups."""
        if self.per is not None:
            return []
        names = [batch.name for batch in self._batches]
        against = [
            (names.index(each.sides.baseline.name), names.index(each.sides.candidate.name))
            for each in self.comparisons
        ]
        title = f"{request_title(self._batches, self._profiles)} (to describe, not to decide)"
        return profile_table(title, self._profiles, against=against)

    def _fields(self) -> Record:
        batches = [
            {**batch_fields(batch), "request_percentiles": p.as_dict() if p.size else None}
            for batch, p in zip(self._batches, self._profiles, strict=True)
        ]
        return {
            **asdict(self.standard),
            "batches": batches,
            "comparisons": [self._comparison_fields(each) for each in self.comparisons],
            "geometric_means": [
                {"baseline": old, "candidate": new, "ratio": _geometric_mean(group)}
                for (old, new), group in self._per_candidate().items()
            ],
            "gate": asdict(self.gate) if self.gate else None,
        }

    def _comparison_fields(self, comparison: Comparison) -> Record:
        overlap = _overlap(comparison)
        requests = overlap and {
            "u": overlap.u,
            "p": overlap.p,
            "chance_faster": overlap.chance_lower,
        }
        return {
            **_identity(comparison),
            "verdict": comparison.verdict,
            "runs_needed": comparison.runs_needed,
            "message": wording.meaning(comparison, self.standard),
            "metrics": _metric_records(comparison),
            "request_test": requests,
        }

    def _records(self) -> list[Record]:
        return [
            {
                **_identity(comparison),
                **record,
                "primary": index == 0,
                "runs_needed": None if index else comparison.runs_needed,
            }
            for comparison in self.comparisons
            for index, record in enumerate(_metric_records(comparison))
        ]


def _identity(comparison: Comparison) -> Record:
    sides = comparison.sides
    return {
        "baseline": sides.baseline.name,
        "candidate": sides.candidate.name,
        "group": sides.group,
    }


def _metric_records(comparison: Comparison) -> list[Record]:
    """The primary metric comes first, even when it could not be tested."""
    untested = [] if comparison.primary else [_metric_record(comparison.metric, None)]
    return untested + [_metric_record(each.change.metric, each) for each in comparison.judgements]


def _metric_record(metric: Metric, judgement: Judgement | None) -> Record:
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


def _overlap(comparison: Comparison) -> mann_whitney.Overlap | None:
    """Something useful to say when the runs are too few to decide."""
    if comparison.verdict != "too-few-runs" or any(b.single_timings for b in comparison.sides.both):
        return None
    old, new = (batch.pooled() for batch in comparison.sides.both)
    return mann_whitney.overlap(old, new) if old and new else None


def _geometric_mean(comparisons: Sequence[Comparison]) -> float | None:
    ratios = [
        c.primary.change.ratio.estimate for c in comparisons if c.primary and c.primary.change.ratio
    ]
    return statistics.geometric_mean(ratios) if len(ratios) == len(comparisons) else None
