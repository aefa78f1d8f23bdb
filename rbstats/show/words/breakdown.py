"""Where a change is and why, in words. Only what moved is mentioned."""

from __future__ import annotations

import math
from collections.abc import Iterator

from rbstats.analysis.compare.breakdown import OTHER, Breakdown, NamedChange
from rbstats.analysis.compare.change import DECIDED
from rbstats.analysis.compare.result import Comparison
from rbstats.model import numbers
from rbstats.model.metrics import describes_requests
from rbstats.model.numbers import percent
from rbstats.model.units import SECONDS
from rbstats.phrases import listing
from rbstats.read.screening import answers_by_status, is_failure
from rbstats.show.words.verdicts import cannot_confirm, in_figures
from rbstats.stats import mann_whitney

_PLACES = {"db": "in the database", "view": "in views", "gc": "in GC", OTHER: "in other code"}
_UNLIKELY_BY_CHANCE = 1e-4


class Explanation:
    """The endpoints and parts that moved; where none surely did, those that look as if they had."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._criteria = comparison, comparison.criteria
        self._breakdown = breakdown = comparison.breakdown
        every = breakdown.endpoints if len(breakdown.endpoint_names) > 1 else []
        self.endpoints = [x for x in every if x.moved(self._criteria.margin)] or [
            x for x in every if x.looks_changed and self._requests_differ(x.name)
        ]
        self.parts = self._moved_parts(breakdown)

    @property
    def is_everywhere(self) -> bool:
        """Whether every endpoint moved alike, so that a list of them would say nothing."""
        ways = {each.share > 0 for each in self.endpoints}
        every = len(self.endpoints) == len(self._breakdown.endpoints)
        return every and len(ways) == 1 and self._culprit() is None

    def sentences(self) -> Iterator[str]:
        culprit = self._culprit()
        if culprit is not None:
            yield self._where(culprit)
        elif self.endpoints:
            moved, every = len(self.endpoints), len(self._breakdown.endpoints)
            some = (
                f"{moved} of {every}" if moved < every else "both" if every == 2 else f"all {every}"
            )
            yield f"The change is spread over {some} endpoints."
        if culprit is None and self.parts:
            sure = all(part.verdict in DECIDED for part in self.parts)
            yield f"{'The' if sure else 'In these runs the'} average request {_why(self.parts)}."
        if self._comparison.sides.only_describes:
            yield from self._errors()

    def _requests_differ(self, endpoint: str) -> bool:
        """An endpoint with a handful of requests often looks much slower, by chance."""
        sides = self._comparison.sides.of_endpoint(endpoint)
        old, new = (batch.pooled() for batch in sides.both)
        return bool(old and new and mann_whitney.overlap(old, new).p < _UNLIKELY_BY_CHANCE)

    def _moved_parts(self, breakdown: Breakdown) -> list[NamedChange]:
        """Counts first, as they say most. A time that is tiny beside the request is left out."""
        mean = breakdown.mean if breakdown.parts else None
        least = self._criteria.margin / 2 * mean.baseline_median if mean else 0.0

        def size(part: NamedChange) -> float:
            return abs(part.difference) if part.unit == SECONDS else math.inf

        large = [part for part in breakdown.parts if size(part) >= least]
        moved = [part for part in large if part.moved(self._criteria.margin)]
        return sorted(moved or [x for x in large if x.looks_changed], key=size, reverse=True)

    def _culprit(self) -> NamedChange | None:
        """The first endpoint, unless it only leads because it is the busiest."""
        if not self.endpoints or (whole := self._breakdown.mean) is None:
            return None
        first, *rest = self.endpoints
        stands_apart = abs(first.share) > 1.25 * abs(whole.share)
        outweighs = abs(first.contribution or 0) > sum(abs(x.contribution or 0) for x in rest)
        return first if not rest or (stands_apart and outweighs) else None

    def _where(self, endpoint: NamedChange) -> str:
        change, whole = endpoint, self._breakdown.mean
        parts = self._moved_parts(self._breakdown.within(endpoint.name))
        size = f"{percent(abs(change.share))} {'more' if change.share > 0 else 'less'} time"
        if endpoint.verdict not in DECIDED:
            doubt = cannot_confirm(self._comparison.sides)
            why = f" In these runs it {_why(parts)}." if parts else ""
            return f"The endpoint {endpoint.name} seems to take {size}, but {doubt}.{why}"
        sure = all(part.verdict in DECIDED for part in parts)
        why = f"{'' if sure else 'in these runs '}{_why(parts)}"
        total = whole.difference if whole else 0.0
        is_most = total and (endpoint.contribution or 0) / total > 0.5
        is_most = is_most and describes_requests(self._comparison.metric.name)
        if is_most and self._comparison.verdict == endpoint.verdict:
            which = f", which {why}" if parts else ""
            return f"Most of it is {endpoint.name} ({in_figures(change)}){which}."
        return f"The endpoint {endpoint.name} takes {size}{f', and {why}' if parts else ''}."

    def _errors(self) -> Iterator[str]:
        each = []
        for batch in self._comparison.sides.both:
            counts = [item for run in batch.kept for item in answers_by_status(run).items()]
            failed = sum(count for code, count in counts if is_failure(code))
            each.append((failed, f"{failed:,} of {sum(n for _, n in counts):,} in {batch.name}"))
        if any(failed for failed, _ in each):
            yield f"Failed requests: {listing(text for _, text in each)}."


def _why(parts: list[NamedChange]) -> str:
    return listing(map(_in_words, parts[:3]))


def _in_words(change: NamedChange) -> str:
    gap, unit = change.difference, change.definition.unit
    if unit == SECONDS:
        place = _PLACES.get(change.name, f"in {change.name}")
        return f"spends {numbers.quantity(abs(gap), unit)} {'more' if gap > 0 else 'less'} {place}"
    if change.name == "allocations" and change.ratio:
        if change.ratio >= 2:
            return f"allocates {change.ratio:,.1f} times as much"
        return f"allocates {percent(abs(change.share))} {'more' if gap > 0 else 'less'}"
    before, after = (numbers.plain(x) for x in (change.baseline_median, change.candidate_median))
    return (
        f"makes {numbers.plain(abs(gap))} {'more' if gap > 0 else 'fewer'} {change.name} ({after} "
        f"against {before})"
    )
