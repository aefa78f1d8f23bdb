"""``shift`` and ``forest``: changes from a baseline, with their intervals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.change import DECIDED
from rbstats.analysis.compare.comparison import Comparison
from rbstats.analysis.compare.sides import Sides, baseline_title, matchups, sides_of
from rbstats.analysis.compare.wording import verdict_word
from rbstats.analysis.distributions import Of, Quantity
from rbstats.analysis.inputs import Input
from rbstats.analysis.options import ALPHA, MARGIN, check_alpha, check_percentiles
from rbstats.errors import UsageError
from rbstats.model.batch import kept_runs
from rbstats.model.labels import find_labels
from rbstats.model.metrics import percentile_name
from rbstats.model.units import Floats
from rbstats.phrases import tallied
from rbstats.plot.axis import name_rows, percent_ticks, rows_height, which_is_better
from rbstats.plot.drawing import Layout, draw
from rbstats.plot.options import Options
from rbstats.plot.scene import WHOLE, Scene
from rbstats.plot.style import SMALL
from rbstats.plot.wording import verdict_title
from rbstats.render import numbers
from rbstats.render.numbers import percent
from rbstats.screening import require_runs
from rbstats.stats.intervals import Interval

_LEVELS = (*range(5, 100, 5), 99)


def _in_percent(intervals: Sequence[Interval]) -> Floats:
    """Rows of estimates, low ends and high ends; NaN for an end that is missing."""
    ratios = np.array([(each.estimate, each.low, each.high) for each in intervals], np.float64)
    return (ratios.reshape(-1, 3).T - 1) * 100


def shift(
    *inputs: Input,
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
    """The change at each percentile, with its interval from the runs."""
    own = {"of": of, "metric": metric, "percentiles": percentiles, "baseline": baseline}
    scene = Scene(
        "shift", inputs, options, {**own, "paired_by": paired_by, "alpha": alpha, "per": per}
    )
    check_alpha(alpha)
    quantity = Quantity.chosen(of, metric, scene.batches)
    levels = sorted(check_percentiles(_LEVELS if percentiles is None else percentiles))
    pairing = find_labels(kept_runs(scene.batches), paired_by)
    wanted = [(old.name, new.name) for old, new in matchups(scene.batches, baseline)]
    found: dict[str, list[tuple[Sides, dict[float, Interval]]]] = {}
    for panel in scene.panels:
        named = {batch.name: batch for batch in scene.usable(panel)}
        pairs = [(named[old], named[new]) for old, new in wanted if {old, new} <= named.keys()]
        every = [sides for pair in pairs for sides in sides_of(*pair, None, pairing, [])]
        found[panel] = [(sides, quantity.shifts(sides, levels, alpha)) for sides in every]
    intervals = [i for panel in found.values() for _, each in panel for i in each.values()]
    if not intervals:
        require_runs(scene.batches)
        raise UsageError("no percentile is above zero and supported on both sides. Try `runs`.")

    def paint(ax: Axes, panel: str) -> None:
        ax.axhline(0, color=scene.theme.ink, lw=1)
        for sides, shifts in found[panel]:
            pen = scene.pens[name := sides.candidate.name]
            x, (change, low, high) = list(shifts), _in_percent(list(shifts.values()))
            ax.plot(x, change, color=pen.color, ls=pen.dashes, marker=pen.marker, ms=3, label=name)
            ax.fill_between(x, low, high, fc=pen.color, alpha=0.4 / (len(wanted) + 1), lw=0)

    against = baseline_title(old for old, _ in wanted)
    title = f"Change in {quantity.metric.name} from {against}, at each percentile"
    if len(only := found.get(WHOLE, [])) == 1:
        title = _shift_title(*only[0], quantity.metric.name)
    key = "No interval can be drawn from these runs, so this only describes them."
    if any(each.low is not None for each in intervals):
        key = f"Bands are {percent(1 - alpha)} intervals from the runs, each taken by itself."
    layout = Layout(
        title=title,
        xlabel="percentile",
        ylabel=f"change{which_is_better(quantity.metric)}",
        key=key,
        legend="line",
        names=[new for _, new in wanted],
    )
    return draw(scene, ax, layout, paint, lambda ax, _: percent_ticks(ax, "y", signed=True))


def _shift_title(sides: Sides, shifts: dict[float, Interval], noun: str) -> str:
    level = min(shifts, key=lambda level: abs(level - 50))
    ratio, name = shifts[level], "median" if level == 50 else percentile_name(level)
    return f"{sides.title}: {numbers.change(ratio.estimate)} in {name} {noun}"


def forest(
    *inputs: Input,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    margin: float = MARGIN,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """One row for each comparison: its change, interval and verdict. ``per`` adds rows."""
    own: dict[str, Any] = {"metric": metric, "baseline": baseline, "paired_by": paired_by}
    own |= {"alpha": alpha, "margin": margin, "per": per}
    scene = Scene("forest", inputs, options, own, panelled=False)
    rows = compare(scene.arranged, **own).comparisons

    def paint(ax: Axes, _: str) -> None:
        ax.axvspan(-100 * margin, 100 * margin, color=scene.theme.muted, alpha=0.18, lw=0)
        ax.axvline(0, color=scene.theme.ink, lw=1)
        for row, each in enumerate(rows):
            pen, words = scene.pens[each.sides.candidate.name], verdict_word(each)
            if ratio := each.primary.change.ratio if each.primary else None:
                change, low, high = _in_percent([ratio])
                ax.hlines([row], low, high, color=pen.color, lw=2.4)
                ax.plot(change, [row], color=pen.color, marker=pen.marker, ms=7, ls="")
                words = f"{numbers.change(ratio.estimate)}  {words}"
            ax.annotate(
                words, (1, row), (8, 0), ("axes fraction", "data"), "offset points", va="center",
                size=SMALL, weight="bold" if each.verdict in DECIDED else "normal",
            )  # fmt: skip
        ax.use_sticky_edges = False

    def ticks(ax: Axes, _: str) -> None:
        ax.locator_params(axis="x", nbins=5)
        percent_ticks(ax, "x", signed=True)
        name_rows(ax, _row_names(rows), scene.panel_width * 0.28)

    key = f"Lines are {percent(1 - alpha)} intervals; the grey band is within {percent(margin)}."
    layout = Layout(
        title=_forest_title(rows),
        xlabel=f"change in {rows[0].metric.name}{which_is_better(rows[0].metric)}",
        key=key + (" Verdicts allow for the number of comparisons." if len(rows) > 1 else ""),
        height=rows_height(len(rows)),
    )
    return draw(scene, ax, layout, paint, ticks)


def _row_names(rows: Sequence[Comparison]) -> list[str]:
    """Each says only what the title does not."""
    every = [each.sides for each in rows]
    if len({sides.baseline.name for sides in every}) > 1:
        return [sides.title for sides in every]
    if len({sides.candidate.name for sides in every}) == 1:
        return [sides.group or sides.candidate.name for sides in every]
    return [": ".join(filter(None, (sides.candidate.name, sides.group))) for sides in every]


def _forest_title(rows: Sequence[Comparison]) -> str:
    if len(rows) == 1:
        return verdict_title(rows[0])
    candidate, *others = {each.sides.candidate.name for each in rows}
    subject = "Against" if others else f"{candidate} against"
    against = baseline_title(each.sides.baseline.name for each in rows)
    return f"{subject} {against}: {tallied(map(verdict_word, rows))}"
