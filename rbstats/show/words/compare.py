"""Comparisons as a page: the findings first, then where and why, then the tables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

from rbstats.analysis.compare.breakdown import OTHER, Breakdown, CountChange, NamedChange
from rbstats.analysis.compare.change import DECIDED, Change
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.inputs import PERCENTILES, Criteria
from rbstats.model import numbers
from rbstats.model.metrics import describes_requests
from rbstats.model.numbers import percent
from rbstats.model.units import SECONDS
from rbstats.phrases import listing, tallied
from rbstats.read.screening import answers_by_status, is_failure
from rbstats.show.document import Block, Details, Heading, Table, profile_table, request_title
from rbstats.show.words import causes, verdicts
from rbstats.show.words.verdicts import cannot_confirm, in_figures, interval_in_figures
from rbstats.stats import mann_whitney

_MOST_IN_FULL = 4
_MOST_ROWS = 12  # Beyond this, a table keeps to the rows that moved.
_AT_ODDS = (
    "* The baseline's median with the change applied. These runs vary so much, or fall into such "
    "groups, that their own median would mislead."
)
_DETAILS = "Every metric, and the method"


headline, meaning = verdicts.headline, verdicts.meaning


def blocks(result: CompareResult) -> list[Block]:
    """The percentiles go among the details, before the method that ends them."""
    *first, last = answer(result)
    if not isinstance(last, Details):
        return [*first, last, *percentile_table(result)]
    *details, method = last.blocks
    return [*first, Details(last.summary, [*details, *percentile_table(result), method])]


def answer(result: CompareResult) -> list[Block]:
    comparisons, per, gate = result.comparisons, result.per, result.gate
    criteria = comparisons[0].criteria
    verdict: list[Block] = [f"Gate {gate.status}: {gate.reason}."] if gate else []
    # More runs would not change a gate that has decided, nor mend a side that fails.
    advise = not (gate and gate.status != "undecided") and not any(x.lost_runs for x in comparisons)
    tested = [each for each in comparisons if each.changes]
    method = [verdicts.method(tested[0])] if tested else []
    if len(comparisons) == 1:
        sentences, moved = _explained(comparisons[0], advise=advise)
        details = [*_metrics_table(comparisons[0], criteria), *_described(comparisons[0]), *method]
        if causes.is_named(comparisons[0]):  # They split the same time up in other ways.
            moved, details = [], [*moved, *details]
        details = [*causes.details(comparisons[0]), *details]
        verdict = [*causes.queries(comparisons[0]), *verdict]
        return [sentences, *verdict, *moved, *([Details(_DETAILS, details)] if details else [])]
    blocks, details = _overview(result)
    if per is None and len(comparisons) <= _MOST_IN_FULL:
        for each in comparisons:
            sentences, moved = _explained(each, advise=advise)
            title = Heading(f"{each.sides.title}: {verdicts.verdict_word(each)}")
            details += [
                title,
                sentences,
                *moved,
                *_metrics_table(each, criteria),
                *_described(each),
            ]
    else:
        if leader := verdicts.leader(comparisons):
            verdict.insert(0, _explained(leader, named=True, advise=False)[0])
        if advise and any(each.runs_needed for each in comparisons):
            blocks.append(verdicts.runs_needed_overall(comparisons, criteria))
    return [*verdict, *blocks, Details(_DETAILS, [*details, *method])]


def _explained(
    comparison: Comparison, *, advise: bool, named: bool = False
) -> tuple[str, list[Block]]:
    explanation = Explanation(comparison)
    opening = verdicts.outcome(comparison, named=named)
    advice = verdicts.advice(comparison) if advise else ""
    sentences = [opening, *causes.sentences(comparison), *explanation.sentences(), advice]
    tables = [
        *_breakdown_table(
            comparison, "endpoint", [] if explanation.is_everywhere else explanation.endpoints
        ),
        *_breakdown_table(comparison, "part", explanation.parts),
    ]
    return " ".join(sentences).strip(), tables


def _names(comparison: Comparison) -> list[str]:
    return [batch.name for batch in comparison.sides.both]


def _medians(change: Change, like: float | None = None) -> list[str]:
    before, after, unit = change.baseline_median, change.candidate_median, change.definition.unit
    if is_at_odds := _is_at_odds(change):
        after = before * (1 + change.share)
    like = like or numbers.typical((before, after), unit)
    old, new = (numbers.quantity(value, unit, like=like) for value in (before, after))
    return [old, new + "*" * is_at_odds]


def _is_at_odds(change: Change) -> bool:
    """Whether the two medians tell another story than the change, as when runs fall in groups."""
    if not change.ratio:
        return False
    of_medians = change.candidate_median / change.baseline_median
    gap, is_opposite = abs(math.log(of_medians / change.ratio)), (of_medians - 1) * change.share < 0
    return gap > (0.01 if is_opposite else 0.05)


def _footer(changes: Iterable[Change | None]) -> str:
    return _AT_ODDS * any(change and _is_at_odds(change) for change in changes)


def _one_unit(changes: Sequence[Change]) -> float | None:
    """A value whose unit suits all these, unless they are too far apart to share one."""
    values = [
        abs(x) for each in changes for x in (each.baseline_median, each.candidate_median) if x
    ]
    if not values or max(values) > 10**4 * min(values):
        return None
    return numbers.typical(values, changes[0].definition.unit)


def _metrics_table(comparison: Comparison, criteria: Criteria) -> list[Block]:
    def row(change: Change) -> list[str]:
        p, mark = (
            numbers.p_value(change.p_adjusted),
            change.verdict if change.verdict in DECIDED else "",
        )
        return [
            change.metric,
            *_medians(change),
            in_figures(change),
            interval_in_figures(change),
            p,
            mark,
        ]

    header = ["", *_names(comparison), "change", verdicts.interval_heading(criteria), "p", ""]
    rows = [row(change) for change in comparison.changes]
    if not any(each.can_decide for each in comparison.changes):
        header, rows = header[:4], [cells[:4] for cells in rows]
    elif not any(cells[-1] for cells in rows):
        header, rows = header[:-1], [cells[:-1] for cells in rows]
    footer = _footer(comparison.changes)
    return [Table(header, rows, footer=footer, words=(0, 6), pinned=(3, 6))] if rows else []


def _breakdown_table(
    comparison: Comparison, heading: str, changes: Sequence[NamedChange]
) -> list[Block]:
    shown = changes[:_MOST_ROWS]
    timed = [x for x in shown if x.definition.unit == SECONDS]
    like = _one_unit(timed)
    rows = []
    for change in shown:
        adds = change.contribution
        own = like if change.definition.unit == SECONDS else None
        mark = change.verdict if change.verdict in DECIDED else "unsure"
        added = "" if adds is None else numbers.signed_quantity(adds, SECONDS, like=like)
        rows.append([change.name, *_medians(change, own), in_figures(change), added, mark])
    footer = f"{len(changes) - len(shown)} more moved. " * (len(changes) > len(shown))
    footer = (footer + _footer(shown)).strip()
    header = [heading, *_names(comparison), "change", "to the mean", ""]
    if all(row[-1] == "unsure" for row in rows):  # The sentence above the table has said so.
        header, rows = header[:-1], [row[:-1] for row in rows]
    return [Table(header, rows, footer=footer, words=(0, 5), pinned=(3, 5))] if rows else []


def _described(comparison: Comparison) -> list[Block]:
    return (
        [verdicts.request_test_in_words(comparison, test)]
        if (test := comparison.request_test)
        else []
    )


def _overview(result: CompareResult) -> tuple[list[Block], list[Block]]:
    """The tables to show, and those to fold away."""
    per, criteria = result.per, result.comparisons[0].criteria
    if per is None:
        return [_overview_table(result.comparisons, "", criteria)], []
    blocks: list[Block] = []
    details: list[Block] = []
    groups = result.by_candidate
    for ((old, new), own), mean in zip(groups.items(), result.geometric_means, strict=True):
        title = f"{new} against {old}" if len(groups) > 1 else ""
        ranked = sorted(own, key=Comparison.rank)
        shown = ranked
        if len(own) > _MOST_ROWS:
            shown = [each for each in ranked if each.stands_out] or ranked[:3]
        blocks.append(_overview_table(shown, per, criteria, title))
        if rest := ranked[len(shown) :]:
            tally = tallied(map(verdicts.verdict_word, rest))
            blocks.append(f"The rest: {tally}. The CSV and the JSON have every row.")
        if mean.ratio is not None and len(own) > 1:
            details.append(
                f"Geometric mean of {new}'s ratios, to describe: {numbers.change(mean.ratio)}."
            )
    return blocks, details


def _overview_table(
    comparisons: Sequence[Comparison], per: str, criteria: Criteria, title: str = ""
) -> Table:
    """One row a comparison, for the primary metric."""
    like = _one_unit([each.primary for each in comparisons if each.primary])
    rows = []
    for each in comparisons:
        cells = [numbers.MISSING] * 5
        if each.primary:
            change, p = each.primary, numbers.p_value(each.primary.p_adjusted)
            cells = [*_medians(change, like), in_figures(change), interval_in_figures(change), p]
        name = each.sides.group if per else each.sides.candidate.name
        rows.append([name or "", *cells, verdicts.verdict_word(each)])
    first = comparisons[0]
    names = _names(first) if per else ["baseline", first.metric.name]
    header = [f"{per} ({first.metric.name})" if per else "", *names, "change"]
    header += [verdicts.interval_heading(criteria), "p", "verdict"]
    if not any(each.primary and each.primary.can_decide for each in comparisons):
        header, rows = [*header[:4], header[6]], [[*row[:4], row[6]] for row in rows]
    last = len(header) - 1
    return Table(
        header,
        rows,
        title,
        _footer(each.primary for each in comparisons),
        words=(0, last),
        pinned=(3, last),
    )


def percentile_table(result: CompareResult) -> list[Block]:
    """Empty with groups, which pooling would mix."""
    if result.per is not None:
        return []
    profiles = [entry.profile for entry in result.batches]
    if profiles[0].levels == PERCENTILES and all(profile.is_tiny for profile in profiles):
        return []
    names = [batch.name for batch in result.inputs]
    against = [(names.index(old), names.index(new)) for old, new in result.by_candidate]
    title = f"{request_title(result.inputs, profiles)} (to describe, not to decide)"
    return profile_table(title, profiles, against=against)


_PLACES = {"db": "in the database", "view": "in views", "gc": "in GC", OTHER: "in other code"}
_PLACES |= {"waiting": "waiting, off the CPU"}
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
        culprit, counts = self._culprit(), self._breakdown.counts
        if causes.is_named(self._comparison) and self._comparison.queries:
            # The query has its own count, and a second one would seem to contradict it.
            yield from [self._where(culprit, [])] if culprit else []
            return
        told = self.parts if len(self._breakdown.endpoint_names) == 1 else []
        if culprit is not None:
            told = self._moved_parts(self._breakdown.within(culprit.name))
            yield self._where(culprit, told)
        elif self.endpoints:
            moved, every = len(self.endpoints), len(self._breakdown.endpoints)
            some = (
                f"{moved} of {every}" if moved < every else "both" if every == 2 else f"all {every}"
            )
            yield f"The change is spread over {some} endpoints."
        if culprit is None and self.parts:
            sure = all(part.verdict in DECIDED for part in self.parts)
            yield f"{'The' if sure else 'In these runs the'} average request {_why(self.parts)}."
        place = {culprit.name} if culprit else self._breakdown.endpoint_names
        said = {(endpoint, part.name) for endpoint in place for part in told[:3]}
        if counts := [each for each in counts if (each.endpoint, each.name) not in said]:
            yield f"In every block, {counts_in_words(counts)}."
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

        large = [part for part in breakdown.parts if size(part) >= least and part.name != "busy"]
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

    def _where(self, endpoint: NamedChange, parts: list[NamedChange]) -> str:
        change, whole = endpoint, self._breakdown.mean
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
    before = change.baseline_median
    after = before * change.ratio if change.name == "allocations" and change.ratio else before + gap
    return _count_in_words(change.name, before, after)


def counts_in_words(counts: Sequence[CountChange]) -> str:
    """``/posts makes 24 more queries (26 against 2)``."""
    return listing(
        (f"{x.endpoint} {_count_in_words(x.name, x.before, x.after)}" for x in counts), 3
    )


def _count_in_words(name: str, before: float, after: float) -> str:
    gap = after - before
    if name == "allocations" and before:
        if after >= 2 * before:
            return f"allocates {after / before:,.1f} times as much"
        return f"allocates {percent(abs(gap) / before)} {'more' if gap > 0 else 'less'}"
    things = "query" if name == "queries" and abs(gap) == 1 else name
    way = "more" if gap > 0 else "fewer"
    size, old, new = map(numbers.plain, (abs(gap), before, after))
    return f"makes {size} {way} {things} ({new} against {old})"
