"""``forest`` and ``shift``: a comparison's changes from its baseline, with their intervals."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.change import DECIDED
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.compare.sides import baseline_title
from rbstats.analysis.distributions import Of, Quantity
from rbstats.analysis.inputs import ALPHA, MARGIN, Input, check_percentiles
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.metrics import percentile_name
from rbstats.model.numbers import percent
from rbstats.model.units import Floats
from rbstats.phrases import listing
from rbstats.read.screening import require_runs
from rbstats.show.figures import wording
from rbstats.show.figures.axis import (
    signed_percent,
    which_is_better,
)
from rbstats.show.figures.chart import WHOLE, panel_of
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    given_result,
    result_to_draw,
    with_groups_of,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.rows import (
    mark_row,
    name_rows,
    paint_intervals,
    rows_height,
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
    rows = every = list(result.comparisons)
    if len(every) > _MOST_IN_ORDER:
        rows = sorted(every, key=Comparison.rank)[:_MOST_ROWS]
        rows.sort(key=lambda each: -each.primary.worse_by if each.primary else np.inf)
    gap = "\n" if chart.is_narrow and len(rows) <= _MOST_IN_ORDER else "  "
    chart.panels = {WHOLE: [batch for each in every for batch in each.sides.both]}

    def paint(ax: Axes, _: str) -> None:
        edge = 100 * result.margin
        ax.axvspan(-edge, edge, color=chart.theme.muted, alpha=0.18, lw=0)
        ax.axvline(0, color=chart.theme.ink, lw=1)
        for row, each in enumerate(rows):
            words = wording.change_and_verdict(each.primary, gap=gap)
            mark_row(ax, row, words, bold=each.verdict in DECIDED)
        for name in dict.fromkeys(each.candidate for each in rows if each.ratio):
            own = {y: each for y, each in enumerate(rows) if each.candidate == name and each.ratio}
            changes = _in_percent((each.ratio, each.low, each.high) for each in own.values())
            paint_intervals(ax, chart.pens[name], list(own), changes[1:], "x", width=2.4)
            chart.pens[name].dots(ax, changes[0], list(own), ms=7)
        ax.use_sticky_edges = False
        ax.xaxis.set_major_formatter(signed_percent)
        name_rows(ax, _row_names(rows), chart.width * 0.3)

    key = f"Lines are {percent(1 - result.alpha)} intervals."
    key += f" The grey band is within {percent(result.margin)} of no change."
    key += " Verdicts allow for the number of comparisons." * (len(every) > 1)
    key += f" These are the {len(rows)} of {len(every)} that moved most." * (len(rows) < len(every))
    layout = Layout(
        title=wording.verdict_title(every),
        xlabel=f"change in {rows[0].metric.name}{which_is_better(rows[0].metric)}",
        key=key,
        alt=wording.as_alt(map(wording.comparison_in_words, sorted(every, key=Comparison.rank))),
        height=rows_height(len(rows)),
        most_ticks=5,
    )
    return draw(chart, ax, layout, paint)


def _in_percent(ratios: Iterable[tuple[float | None, ...]]) -> Floats:
    """Each estimate and its ends, as a row of estimates and a row for each end; NaN for None."""
    return (np.array(list(ratios), np.float64).T - 1) * 100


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
    with_groups_of(result, chart).own |= {"of": of, "metric": metric, "percentiles": percentiles}
    quantity = Quantity.chosen(of, metric, chart.batches)
    every = [each.sides for each in result.comparisons]
    found = {s: x for s in every if s.usable and (x := quantity.shifts(s, levels, result.alpha))}
    if not found:
        require_runs(chart.batches)
        raise UsageError("no percentile is above zero and supported on both sides. Try `runs`.")
    candidates = list(dict.fromkeys(sides.candidate.name for sides in every))

    def paint(ax: Axes, panel: str) -> None:
        ax.axhline(0, color=chart.theme.ink, lw=1)
        for sides in (each for each in found if panel_of(result.per, each.group) == panel):
            pen, x = chart.pens[sides.candidate.name], list(found[sides])
            change, low, high = _in_percent(
                (i.estimate, i.low, i.high) for i in found[sides].values()
            )
            pen.line(ax, x, change, marker=pen.marker, ms=3, label=sides.candidate.name)
            ax.fill_between(x, low, high, fc=pen.color, alpha=0.4 / (len(candidates) + 1), lw=0)
        ax.yaxis.set_major_formatter(signed_percent)

    against = baseline_title(sides.baseline.name for sides in every)
    title = f"Change in {quantity.metric.name} from {against}, at each percentile"
    if len(every) == 1 and WHOLE in chart.panels:  # It describes, and so names no winner.
        changes = _in_words(found[every[0]], (50, 100), in_title=True)
        title = f"From {against} to {candidates[0]}, {quantity.metric.name} changed by {changes}"
        title += " in these runs"
    key = "No interval can be drawn from these runs, so this only describes them."
    if any(each.low is not None for shifts in found.values() for each in shifts.values()):
        key = "Each point is the typical change in a run's own percentile. "
        key += f"Bands are {percent(1 - result.alpha)} intervals, each taken by itself."
    names = {s: wording.in_panel(s.candidate.name, panel_of(result.per, s.group)) for s in found}
    layout = Layout(
        title=title,
        xlabel="percentile",
        ylabel=f"change{which_is_better(quantity.metric)}",
        key=key,
        alt=wording.as_alt(f"{names[s]} shows {_in_words(found[s], _IN_ALT_TEXT)}" for s in found),
        legend="line",
        names=candidates,
    )
    return draw(chart, ax, layout, paint)


def _in_words(shifts: _Shifts, wanted: Sequence[float], *, in_title: bool = False) -> str:
    """The changes at the levels that are nearest to those wanted."""

    def spell(level: float) -> str:
        ratio, name = shifts[level], percentile_name(level)
        ends = (
            ""
            if in_title or ratio.low is None
            else f" ({numbers.change_range(ratio.low, ratio.high)})"
        )
        return f"{numbers.change(ratio.estimate)}{ends} at {'the median' if level == 50 else name}"

    nearest = (min(shifts, key=lambda level: abs(level - each)) for each in wanted)
    return listing(map(spell, dict.fromkeys(nearest)))
