"""``forest`` and ``shift``: a comparison's changes from its baseline, with their intervals."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.change import DECIDED
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.compare.sides import Sides, baseline_title
from rbstats.analysis.distributions import Of, Quantity
from rbstats.analysis.inputs import Input
from rbstats.analysis.options import ALPHA, MARGIN, check_percentiles
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.metrics import percentile_name
from rbstats.model.numbers import percent
from rbstats.model.units import Floats
from rbstats.phrases import listing
from rbstats.read.screening import require_runs
from rbstats.show.figures.axis import (
    mark_row,
    name_rows,
    percent_ticks,
    rows_height,
    which_is_better,
)
from rbstats.show.figures.chart import WHOLE
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import given_result, panel_of, result_to_draw, with_groups_of
from rbstats.show.figures.options import Options
from rbstats.show.figures.wording import (
    as_alt,
    change_and_verdict,
    comparison_in_words,
    in_panel,
    verdict_title,
)
from rbstats.stats.ranks import Interval

_LEVELS = (*range(5, 100, 5), 99)
_IN_ALT_TEXT = (10, 50, 90, 99)
_MOST_IN_ORDER = 20  # More rows than this are sorted by their change.
_MOST_ROWS = 100

_Shifts = dict[float, Interval]


def forest(
    *inputs: Input | CompareResult,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    margin: float = MARGIN,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw a row for each comparison, with its change, its interval and its verdict.

    Args:
        inputs: A result of :func:`rbstats.compare`, or what that takes.
        metric, baseline, paired_by, alpha, margin: Without a result, as for that function.
        per: Without a result, a label with a row for each value.
        ax: An ``Axes`` to draw on, in place of a new figure.
        options: ``title``, ``theme`` and the others that ``help(rbstats.plot)`` lists.

    Returns:
        The ``Axes``. Pass it to :func:`rbstats.plot.save`.

    Example:
        >>> runs = {"main": [10, 11, 12, 13, 14], "pr": [20, 22, 24, 26, 28]}
        >>> ax = rbstats.plot.forest(rbstats.compare(runs, unit="ms"))
        >>> [text.get_text() for text in ax.texts]
        ['+100.0%  worse']
    """
    own = {"metric": metric, "baseline": baseline, "paired_by": paired_by, "per": per}
    chart, result = result_to_draw(
        forest, compare, CompareResult, inputs, options, {**own, "alpha": alpha, "margin": margin}
    )
    every, edge = result.comparisons, 100 * result.margin
    rows = _in_reading_order(every)
    chart = replace(chart, panels={WHOLE: [batch for each in every for batch in each.sides.both]})
    names = _row_names(rows)

    def paint(ax: Axes, _: str) -> None:
        ax.axvspan(-edge, edge, color=chart.theme.muted, alpha=0.18, lw=0)
        ax.axvline(0, color=chart.theme.ink, lw=1)
        for row, each in enumerate(rows):
            mark_row(ax, row, change_and_verdict(each.primary), bold=each.verdict in DECIDED)
        for name in dict.fromkeys(each.candidate for each in rows if each.ratio):
            own = {y: each for y, each in enumerate(rows) if each.candidate == name and each.ratio}
            pen = chart.pens[name]
            change, low, high = _in_percent((c.ratio, c.low, c.high) for c in own.values())
            ax.hlines(list(own), low, high, color=pen.color, lw=2.4)
            ax.plot(change, list(own), color=pen.color, marker=pen.marker, ms=7, ls="")
        ax.use_sticky_edges = False

    def ticks(ax: Axes, _: str) -> None:
        ax.locator_params(axis="x", nbins=5)
        percent_ticks(ax, "x", signed=True)
        name_rows(ax, names, chart.panel_width * 0.3)

    key = f"Lines are {percent(1 - result.alpha)} intervals."
    key += f" The grey band is within {percent(result.margin)} of no change."
    key += " Verdicts allow for the number of comparisons." * (len(every) > 1)
    key += f" These are the {len(rows)} of {len(every)} that moved most." * (len(rows) < len(every))
    layout = Layout(
        title=verdict_title(every),
        xlabel=f"change in {rows[0].metric.name}{which_is_better(rows[0].metric)}",
        key=key,
        alt=as_alt([comparison_in_words(each) for each in sorted(every, key=Comparison.rank)]),
        height=rows_height(len(rows)),
    )
    return draw(chart, ax, layout, paint, ticks)


def _in_percent(ratios: Iterable[tuple[float | None, ...]]) -> Floats:
    """Each estimate and its ends, as a row of estimates and a row for each end; NaN for None."""
    return (np.array(list(ratios), np.float64).T - 1) * 100


def _in_reading_order(every: Sequence[Comparison]) -> Sequence[Comparison]:
    def worst_first(each: Comparison) -> float:
        return -each.primary.worse_by if each.primary else np.inf

    if len(every) <= _MOST_IN_ORDER:
        return every
    return sorted(sorted(every, key=Comparison.rank)[:_MOST_ROWS], key=worst_first)


def _row_names(rows: Sequence[Comparison]) -> list[str]:
    """Each says only what the title does not."""
    if len({each.baseline for each in rows}) > 1:
        return [each.sides.title for each in rows]
    if len({each.candidate for each in rows}) == 1:
        return [each.group or each.candidate for each in rows]
    return [": ".join(filter(None, (each.candidate, each.group))) for each in rows]


def shift(
    *inputs: Input | CompareResult,
    of: Of | None = None,
    metric: str | None = None,
    percentiles: Sequence[float] | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw the change at each percentile, which shows whether fast or slow requests moved.

    Each point and its interval are what :func:`rbstats.compare` finds for that percentile.

    Args:
        inputs: A result of :func:`rbstats.compare`, or what that takes.
        of: ``"requests"``, ``"thread-totals"`` (each load thread's total time) or ``"runs"``.
        metric: With ``of="runs"``, which number of each run.
        percentiles: Those to draw; by default every fifth, and the 99th.
        baseline, paired_by, alpha: Without a result, as for :func:`rbstats.compare`.
        per: Without a result, a label with a panel for each value.
        ax: An ``Axes`` to draw on, in place of a new figure.
        options: ``title``, ``theme`` and the others that ``help(rbstats.plot)`` lists.

    Returns:
        The ``Axes``; the first, if there are panels. Pass it to :func:`rbstats.plot.save`.

    Example:
        >>> runs = {"main": [10, 11, 12, 13, 14], "pr": [20, 22, 24, 26, 28]}
        >>> ax = rbstats.plot.shift(rbstats.compare(runs, unit="ms"), percentiles=[50])
        >>> ax.lines[-1].get_xydata().round().tolist()
        [[50.0, 100.0]]
    """
    levels = sorted(check_percentiles(_LEVELS if percentiles is None else percentiles))
    own: dict[str, Any] = {"baseline": baseline, "paired_by": paired_by, "alpha": alpha, "per": per}
    if given_result(inputs) is None:  # Runs with no default metric can only be compared on this.
        own["metric"] = metric
    chart, result = result_to_draw(shift, compare, CompareResult, inputs, options, own)
    own |= {"of": of, "metric": metric, "percentiles": percentiles}
    chart = with_groups_of(result, replace(chart, own=own))
    quantity = Quantity.chosen(of, metric, chart.batches)
    every = [each.sides for each in result.comparisons]
    found: dict[str, dict[Sides, _Shifts]] = {panel: {} for panel in chart.panels}
    for sides in every:
        if sides.usable and (shifts := quantity.shifts(sides, levels, result.alpha)):
            found[panel_of(result, sides.group)][sides] = shifts
    intervals = [i for panel in found.values() for each in panel.values() for i in each.values()]
    if not intervals:
        require_runs(chart.batches)
        raise UsageError("no percentile is above zero and supported on both sides. Try `runs`.")
    candidates = list(dict.fromkeys(sides.candidate.name for sides in every))

    def paint(ax: Axes, panel: str) -> None:
        ax.axhline(0, color=chart.theme.ink, lw=1)
        for sides, shifts in found[panel].items():
            pen = chart.pens[name := sides.candidate.name]
            x = list(shifts)
            change, low, high = _in_percent((i.estimate, i.low, i.high) for i in shifts.values())
            ax.plot(x, change, color=pen.color, ls=pen.dashes, marker=pen.marker, ms=3, label=name)
            ax.fill_between(x, low, high, fc=pen.color, alpha=0.4 / (len(candidates) + 1), lw=0)

    against = baseline_title(sides.baseline.name for sides in every)
    title = f"Change in {quantity.metric.name} from {against}, at each percentile"
    if len(every) == 1 and WHOLE in found:
        title = _shift_title(every[0], found[WHOLE][every[0]], quantity.metric.name)
    key = "No interval can be drawn from these runs, so this only describes them."
    if any(each.low is not None for each in intervals):
        key = "Each point is the typical change in a run's own percentile. "
        key += f"Bands are {percent(1 - result.alpha)} intervals, each taken by itself."
    layout = Layout(
        title=title,
        xlabel="percentile",
        ylabel=f"change{which_is_better(quantity.metric)}",
        key=key,
        alt=as_alt([_shifts_in_words(s, p, each) for p in found for s, each in found[p].items()]),
        legend="line",
        names=candidates,
    )
    return draw(chart, ax, layout, paint, lambda ax, _: percent_ticks(ax, "y", signed=True))


def _nearest(shifts: _Shifts, wanted: float) -> float:
    return min(shifts, key=lambda level: abs(level - wanted))


def _shift_title(sides: Sides, shifts: _Shifts, noun: str) -> str:
    """The middle and the slow end. It describes, and so names no winner."""
    changes = (
        f"{numbers.change(shifts[level].estimate)} at "
        + ("the median" if level == 50 else percentile_name(level))
        for level in dict.fromkeys([_nearest(shifts, 50), max(shifts)])
    )
    old, new = sides.both
    return f"From {old.name} to {new.name}, {noun} changed by {listing(changes)} in these runs"


def _shifts_in_words(sides: Sides, panel: str, shifts: _Shifts) -> str:
    def spell(level: float) -> str:
        ratio = shifts[level]
        ends = "" if ratio.low is None else f" ({numbers.change_range(ratio.low, ratio.high)})"
        return f"{numbers.change(ratio.estimate)}{ends} at {percentile_name(level)}"

    levels = dict.fromkeys(_nearest(shifts, level) for level in _IN_ALT_TEXT)
    return f"{in_panel(sides.candidate.name, panel)} shows {listing(map(spell, levels))}"
