"""A comparison in sentences and tables."""

from __future__ import annotations

from collections.abc import Sequence

from rbstats.analysis.compare.change import DECIDED, Change
from rbstats.analysis.compare.comparison import Comparison, Judgement
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.options import Standard
from rbstats.phrases import counted
from rbstats.render import numbers
from rbstats.render.document import Table
from rbstats.render.numbers import percent
from rbstats.stats.mann_whitney import Overlap
from rbstats.stats.significance import significant


def verdict_word(comparison: Comparison) -> str:
    return comparison.verdict or "no verdict"


def _change_cells(change: Change) -> tuple[str, str]:
    if change.ratio:
        ratio = change.ratio
        return numbers.change(ratio.estimate), numbers.change_range(ratio.low, ratio.high)
    gap, unit = change.difference, change.metric.unit
    like = gap.estimate or change.baseline_median
    ends = [
        numbers.signed_quantity(end, unit, like=like)
        for end in (gap.low, gap.high)
        if end is not None
    ]
    return numbers.signed_quantity(gap.estimate, unit), " to ".join(ends) or numbers.MISSING


def interval_heading(standard: Standard) -> str:
    return f"{percent(1 - standard.alpha)} interval"


def _medians(change: Change) -> list[str]:
    like = change.baseline_median or change.candidate_median
    medians = (change.baseline_median, change.candidate_median)
    return [numbers.quantity(median, change.metric.unit, like=like) for median in medians]


def metrics_table(comparison: Comparison, standard: Standard, *, family: int) -> Table:
    def row(judgement: Judgement) -> list[str]:
        change = judgement.change
        mark = judgement.verdict if judgement.verdict in DECIDED else ""
        p = numbers.p_value(judgement.p_adjusted)
        return [change.metric.name, *_medians(change), *_change_cells(change), p, mark]

    rows = [row(judgement) for judgement in comparison.judgements]
    names = [batch.name for batch in comparison.sides.both]
    header = ["", *names, "change", interval_heading(standard), "p", ""]
    if not any(cells[-1] for cells in rows):
        header, rows = header[:-1], [cells[:-1] for cells in rows]
    return Table(header, rows, footer=method(comparison, family), words=(0, 6))


def method(comparison: Comparison, family: int) -> str:
    paired = comparison.sides.paired
    test = comparison.judgements[0].change.test.method
    adjusted = ""
    if family > 1:
        adjusted = "; p is Holm-adjusted"
    elif len(comparison.others) > 1:
        adjusted = "; the other metrics' p-values are Holm-adjusted"
    between = "within a pair" if paired else "between two runs"
    return (
        f"Medians of runs. The change is the typical ratio {between} (Hodges-Lehmann), not the "
        f"ratio of the medians. {comparison.metric.name} decides ({test}){adjusted}."
    )


def overview_table(
    comparisons: Sequence[Comparison], names: Sequence[str], heading: str, standard: Standard
) -> Table:
    """One row a comparison, for the primary metric."""
    rows = []
    for name, comparison in zip(names, comparisons, strict=True):
        cells = [numbers.MISSING] * 4
        if primary := comparison.primary:
            change = primary.change
            cells = [
                _medians(change)[1],
                *_change_cells(change),
                numbers.p_value(primary.p_adjusted),
            ]
        rows.append([name, *cells, verdict_word(comparison)])
    header = [
        heading,
        comparisons[0].metric.name,
        "change",
        interval_heading(standard),
        "p",
        "verdict",
    ]
    return Table(header, rows, words=(0, 5))


def size_in_words(change: Change) -> str:
    """``11.3% less time (1.13x the speed)``."""
    metric = change.metric
    if change.ratio is None:
        gap = numbers.signed_quantity(change.difference.estimate, metric.unit)
        return f"{gap} in {metric.name} (a value of zero or less allows no ratio)"
    words = numbers.change_in_words(change.ratio.estimate, metric)
    return words if metric.name in words else f"{words} by {metric.name}"


def meaning(comparison: Comparison, standard: Standard) -> str:
    """What the data does and does not show, in plain words."""
    sides = comparison.sides
    if not sides.usable:
        return "One side has no usable run, so nothing was compared."
    if comparison.primary is None:
        return f"{comparison.metric.name} could not be tested; the notes say why."
    change, name = comparison.primary.change, sides.candidate.name
    size, interval = size_in_words(change), _change_cells(change)[1]
    unit = _counted_in(sides)
    if comparison.verdict in DECIDED:
        return f"{name} is {comparison.verdict} than {sides.baseline.name}: {size}."
    if comparison.verdict == "equivalent":
        return (
            f"{name} is equivalent to {sides.baseline.name}: any change in {change.metric.name} "
            f"is within {percent(standard.margin)} ({interval})."
        )
    if comparison.verdict == "too-few-runs":
        return (
            f"In these runs {name} shows {size}, but with so few no outcome could have been "
            f"significant. At least {comparison.runs_needed} {unit} are needed."
        )
    if comparison.verdict is None:
        return f"{name} shows {size}."
    opening = (
        f"These runs cannot tell {name} from {sides.baseline.name}: the change in "
        f"{change.metric.name} may be anywhere from {interval}."
    )
    if significant(change.test.p, standard.alpha):
        opening = (
            f"By itself {name} would differ from {sides.baseline.name} in {change.metric.name} "
            f"({interval}), but among several comparisons that could be luck."
        )
    return f"{opening} {_next_step(comparison, change, standard, unit)}".strip()


def _counted_in(sides: Sides) -> str:
    return "pairs" if sides.paired else "runs a side"


def _next_step(comparison: Comparison, change: Change, standard: Standard, unit: str) -> str:
    needed, effect = comparison.runs_needed, percent(standard.effect)
    if needed is None or comparison.seed_dependent or change.rounding >= standard.margin:
        return ""
    if needed > min(change.runs):
        return (
            f"For an 80% chance of detecting a {effect} change at this noise, record a fresh "
            f"experiment of {needed:,} {unit}."
        )
    if change.ratio and abs(change.ratio.estimate - 1) >= standard.effect:
        return "The runs were enough on paper, yet the result is borderline: record afresh."
    return f"They were enough to detect a {effect} change, so any change is probably smaller."


def overlap_in_words(comparison: Comparison, overlap: Overlap) -> str:
    old, new = comparison.sides.both
    runs = counted(len(comparison.sides.runs), "run")
    return (
        f"Describing these {runs} only: a request of {new.name} beats one of {old.name} "
        f"{percent(overlap.chance_lower)} of the time (Mann-Whitney on requests, U = "
        f"{overlap.u:,.0f}, {numbers.p_is(overlap.p)}). Requests of one run are not "
        "independent, so this does not say that the next runs would agree."
    )


def runs_needed_overall(comparisons: Sequence[Comparison], standard: Standard) -> str:
    """For a table of many comparisons: the experiment that would settle the hardest."""
    hardest = max(comparisons, key=lambda comparison: comparison.runs_needed or 0)
    unit = _counted_in(hardest.sides)
    if hardest.verdict == "too-few-runs":
        return (
            f"With {len(comparisons)} comparisons, at least {hardest.runs_needed} {unit} are "
            "needed before any outcome could be significant."
        )
    return (
        f"For an 80% chance of detecting a {percent(standard.effect)} change in each inconclusive "
        f"comparison, an experiment needs {hardest.runs_needed:,} {unit}."
    )
