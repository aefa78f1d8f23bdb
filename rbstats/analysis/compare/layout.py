"""Comparisons as a page: the findings first, then where and why, then the tables."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from rbstats.analysis.compare import wording
from rbstats.analysis.compare.breakdown import Share
from rbstats.analysis.compare.change import DECIDED, Change
from rbstats.analysis.compare.comparison import Comparison
from rbstats.analysis.compare.explanation import Explanation
from rbstats.analysis.compare.family import Judgement
from rbstats.analysis.compare.gate import Gate
from rbstats.analysis.options import PERCENTILES, Criteria
from rbstats.analysis.percentiles import Profile, profile_table, request_title
from rbstats.model import numbers
from rbstats.model.batch import Batch
from rbstats.model.units import SECONDS
from rbstats.phrases import tallied
from rbstats.show.document import Block, Details, Heading, Table

_MOST_IN_FULL = 4
_MOST_ROWS = 12  # Beyond this, a table keeps to the rows that moved.
_DETAILS = "Every metric, and the method"


def findings(
    comparisons: Sequence[Comparison],
    gate: Gate | None,
    doubted: bool,
    criteria: Criteria,
    per: str | None,
) -> list[Block]:
    verdict: list[Block] = [f"Gate {gate.status}: {gate.reason}."] if gate else []
    if doubted and not gate:
        verdict.append(
            "The sides may not have done the same work. Read the notes before you rely on this."
        )
    tested = [each for each in comparisons if each.judgements]
    method = [wording.method(tested[0])] if tested else []
    if len(comparisons) == 1:
        sentences, moved = _explained(comparisons[0], criteria)
        details = [*_metrics_table(comparisons[0], criteria), *_described(comparisons[0]), *method]
        return [sentences, *verdict, *moved, *([Details(_DETAILS, details)] if details else [])]
    blocks, details = _overview(comparisons, criteria, per)
    if per is None and len(comparisons) <= _MOST_IN_FULL:
        for each in comparisons:
            sentences, moved = _explained(each, criteria)
            title = Heading(f"{each.sides.title}: {wording.verdict_word(each)}")
            details += [
                title,
                sentences,
                *moved,
                *_metrics_table(each, criteria),
                *_described(each),
            ]
    else:
        if leader := wording.leader(comparisons):
            verdict.insert(0, _explained(leader, criteria, among_many=True)[0])
        if any(each.runs_needed for each in comparisons):
            blocks.append(wording.runs_needed_overall(comparisons, criteria))
    return [*verdict, *blocks, Details(_DETAILS, [*details, *method])]


def folded(blocks: Sequence[Block], more: Sequence[Block]) -> list[Block]:
    """With ``more`` among the details, before the method that ends them."""
    *first, last = blocks
    if not isinstance(last, Details):
        return [*blocks, *more]
    return [*first, Details(last.summary, [*last.blocks[:-1], *more, *last.blocks[-1:]])]


def _explained(
    comparison: Comparison, criteria: Criteria, *, among_many: bool = False
) -> tuple[str, list[Block]]:
    explanation = Explanation(comparison, criteria)
    opening = wording.finding(comparison, criteria, named=among_many)
    advice = "" if among_many else wording.advice(comparison, criteria)
    tables = [
        *_shares_table(
            comparison, "endpoint", [] if explanation.is_everywhere else explanation.endpoints
        ),
        *_shares_table(comparison, "part", explanation.parts),
    ]
    return " ".join([opening, *explanation.sentences(), advice]).strip(), tables


def _names(comparison: Comparison) -> list[str]:
    return [batch.name for batch in comparison.sides.both]


def _medians(change: Change, like: float | None = None) -> list[str]:
    medians = (change.baseline_median, change.candidate_median)
    like = like or numbers.typical(medians, change.metric.unit)
    return [numbers.quantity(median, change.metric.unit, like=like) for median in medians]


def _one_unit(changes: Sequence[Change]) -> float | None:
    """A value whose unit suits all these, unless they are too far apart to share one."""
    values = [
        abs(x) for each in changes for x in (each.baseline_median, each.candidate_median) if x
    ]
    if not values or max(values) > 10**4 * min(values):
        return None
    return numbers.typical(values, changes[0].metric.unit)


def _metrics_table(comparison: Comparison, criteria: Criteria) -> list[Block]:
    def row(judgement: Judgement) -> list[str]:
        change, p = judgement.change, numbers.p_value(judgement.p_adjusted)
        mark = judgement.verdict if judgement.verdict in DECIDED else ""
        return [
            change.metric.name,
            *_medians(change),
            change.in_figures(),
            change.interval_in_figures(),
            p,
            mark,
        ]

    header = ["", *_names(comparison), "change", wording.interval_heading(criteria), "p", ""]
    rows = [row(judgement) for judgement in comparison.judgements]
    if not any(each.change.can_decide for each in comparison.judgements):
        header, rows = header[:4], [cells[:4] for cells in rows]
    elif not any(cells[-1] for cells in rows):
        header, rows = header[:-1], [cells[:-1] for cells in rows]
    return [Table(header, rows, words=(0, 6), pinned=(3, 6))] if rows else []


def _shares_table(comparison: Comparison, heading: str, shares: Sequence[Share]) -> list[Block]:
    shown = shares[:_MOST_ROWS]
    timed = [x.judgement.change for x in shown if x.judgement.change.metric.unit == SECONDS]
    like = _one_unit(timed)
    rows = []
    for share in shown:
        change, adds = share.judgement.change, share.contribution
        own = like if change.metric.unit == SECONDS else None
        mark = share.judgement.verdict if share.judgement.verdict in DECIDED else "unsure"
        added = "" if adds is None else numbers.signed_quantity(adds, SECONDS, like=like)
        rows.append([share.name, *_medians(change, own), change.in_figures(), added, mark])
    footer = f"{len(shares) - len(shown)} more moved." if len(shares) > len(shown) else ""
    header = [heading, *_names(comparison), "change", "to the mean", ""]
    if all(row[-1] == "unsure" for row in rows):  # The sentence above the table has said so.
        header, rows = header[:-1], [row[:-1] for row in rows]
    return [Table(header, rows, footer=footer, words=(0, 5), pinned=(3, 5))] if rows else []


def _described(comparison: Comparison) -> list[Block]:
    return [wording.overlap_in_words(comparison, comparison.overlap)] if comparison.overlap else []


def _overview(
    comparisons: Sequence[Comparison], criteria: Criteria, per: str | None
) -> tuple[list[Block], list[Block]]:
    """The tables to show, and those to fold away."""
    if per is None:
        return [_overview_table(comparisons, "", criteria)], []
    blocks: list[Block] = []
    details: list[Block] = []
    groups = by_candidate(comparisons)
    for (old, new), own in groups.items():
        title = f"{new} against {old}" if len(groups) > 1 else ""
        ranked = sorted(own, key=wording.rank)
        shown = ranked
        if len(own) > _MOST_ROWS:
            shown = [each for each in ranked if wording.stands_out(each)] or ranked[:3]
        blocks.append(_overview_table(shown, per, criteria, title))
        if rest := ranked[len(shown) :]:
            verdicts = tallied(map(wording.verdict_word, rest))
            blocks.append(f"The rest: {verdicts}. The CSV and the JSON have every row.")
        if (mean := geometric_mean(own)) is not None and len(own) > 1:
            details.append(
                f"Geometric mean of {new}'s ratios, to describe: {numbers.change(mean)}."
            )
    return blocks, details


def _overview_table(
    comparisons: Sequence[Comparison], per: str, criteria: Criteria, title: str = ""
) -> Table:
    """One row a comparison, for the primary metric."""
    like = _one_unit([each.primary.change for each in comparisons if each.primary])
    rows = []
    for each in comparisons:
        cells = [numbers.MISSING] * 5
        if each.primary:
            change, p = each.primary.change, numbers.p_value(each.primary.p_adjusted)
            cells = [*_medians(change, like), change.in_figures(), change.interval_in_figures(), p]
        name = each.sides.group if per else each.sides.candidate.name
        rows.append([name or "", *cells, wording.verdict_word(each)])
    first = comparisons[0]
    names = _names(first) if per else ["baseline", first.metric.name]
    header = [f"{per} ({first.metric.name})" if per else "", *names, "change"]
    header += [wording.interval_heading(criteria), "p", "verdict"]
    if not any(each.primary and each.primary.change.can_decide for each in comparisons):
        header, rows = [*header[:4], header[6]], [[*row[:4], row[6]] for row in rows]
    last = len(header) - 1
    return Table(header, rows, title, words=(0, last), pinned=(3, last))


def by_candidate(comparisons: Sequence[Comparison]) -> dict[tuple[str, str], list[Comparison]]:
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for each in comparisons:
        groups.setdefault((each.sides.baseline.name, each.sides.candidate.name), []).append(each)
    return groups


def geometric_mean(comparisons: Sequence[Comparison]) -> float | None:
    ratios = [
        c.primary.change.ratio.estimate for c in comparisons if c.primary and c.primary.change.ratio
    ]
    return statistics.geometric_mean(ratios) if len(ratios) == len(comparisons) else None


def percentile_table(
    comparisons: Sequence[Comparison], batches: Sequence[Batch], profiles: Sequence[Profile]
) -> list[Block]:
    if profiles[0].levels == PERCENTILES and all(profile.is_tiny for profile in profiles):
        return []
    names = [batch.name for batch in batches]
    against = [(names.index(old), names.index(new)) for old, new in by_candidate(comparisons)]
    title = f"{request_title(batches, profiles)} (to describe, not to decide)"
    return profile_table(title, profiles, against=against)
