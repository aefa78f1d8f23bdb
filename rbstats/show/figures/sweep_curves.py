"""``sweep``: a metric against a setting, or several settings ranked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis import sweep as api
from rbstats.analysis.inputs import Input
from rbstats.analysis.sweep import Setting, SweepBatch, SweepResult
from rbstats.model.units import Floats
from rbstats.show.figures import wording
from rbstats.show.figures.axis import (
    Scale,
    Which,
    from_zero,
    rounded,
)
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    entries_in,
    results_to_draw,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.rows import (
    name_rows,
    paint_intervals,
    rows_height,
)
from rbstats.show.words.sweep import in_brief

_MOST_NAMED = 2
_MOST_TICKS = 8
_WIDE_RANGE = 10  # From the smallest setting to the largest.
_TIMES = " \u00d7 "
_Panels = Mapping[str, Mapping[str, SweepBatch]]


def sweep(
    *inputs: Input | SweepResult,
    over: str | Sequence[str] | None = None,
    metric: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw the medians, intervals and scalability fit of :func:`rbstats.sweep`.

    One numeric label gives a curve for each batch. Any others give the settings, ranked.

    Args:
        inputs: A result of :func:`rbstats.sweep`, or what that takes.
        over, metric: Without a result, as for that function.
        per: Without a result, a label with a panel for each value.
        ax: The axes to draw on; by default, a new figure's.
        options: Those that all figures share: see ``help(rbstats.plot)``.

    Returns:
        The axes, or the first panel's.

    Example:
        >>> import pandas as pd
        >>> runs = pd.DataFrame({"threads": [1, 2, 4, 8], "throughput": [50, 90, 140, 150]})
        >>> rbstats.plot.sweep(rbstats.sweep(runs, over="threads")).get_xlabel()
        'threads'
    """
    own = {"over": over, "metric": metric, "per": per}
    chart, results = results_to_draw(sweep, api.sweep, SweepResult, inputs, options, own)
    result = next(iter(results.values()))
    panels = entries_in(chart, result.per, {p: each.batches for p, each in results.items()})
    settings = _settings(*panels.values())
    scale = Scale.of(result.batches[0].metric, (each.values for each in settings))
    alt = (f"{wording.in_panel(n, p)}: {x.message}" for p in panels for n, x in panels[p].items())
    findings = {panel: _finding(own, scale) for panel, own in panels.items()}
    label = _TIMES.join(result.over)
    layout = Layout(
        title=findings.get(WHOLE, f"How {scale.metric.name} changes with {label}"),
        xlabel=label,
        ylabel=scale.label,
        key=f"Dots are medians{', with intervals' * any(x.low is not None for x in settings)}.",
        alt=" ".join(alt),
        findings=findings,
        names=chart.names,
    )
    has_axis = all(setting.number is not None for setting in settings)
    return (_curves if has_axis else _ranked)(chart, ax, panels, scale, layout)


def _settings(*panels: Mapping[str, SweepBatch]) -> list[Setting]:
    return [setting for own in panels for batch in own.values() for setting in batch.settings]


def _curves(chart: Chart, ax: Axes | None, panels: _Panels, scale: Scale, layout: Layout) -> Axes:
    settings = _settings(*panels.values())
    tried = np.unique([each.number or 0 for each in settings])
    is_log = len(tried) > 2 and tried[0] > 0 and _is_evener_as_logs(tried)
    places = np.log(tried) if is_log else tried
    # One kind of line in a figure: a curve that rises above every run would mislead.
    fitted = all(x.fit and not x.fit.is_poor for own in panels.values() for x in own.values())

    def paint(ax: Axes, panel: str) -> None:
        ax.set_xscale("log" if is_log else "linear")
        for name, batch in panels[panel].items():
            pen, x = chart.pens[name], np.array([each.number or 0 for each in batch.settings])
            solid = [each.comparable for each in batch.settings]
            look = {"ls": "" if fitted else pen.dashes, "lw": 1.4, "ms": 5 if len(x) < 12 else 3.5}
            _paint_settings(ax, chart, name, batch, scale, x, "y", solid, **look)
            if fitted and batch.fit:
                load = rounded(np.geomspace(x[(x > 0) & solid].min(), x[solid].max(), 200))
                pen.line(ax, load, rounded(scale(batch.fit.at(load))), lw=1.4)
        room = np.ptp(places) / chart.panel_width / 5
        if 1 < len(tried) <= _MOST_TICKS and np.diff(places).min() > room:
            ax.set_xticks(tried)

    layout.xlabel += " (log scale)" * is_log
    layout.key += " Hollow ones are not comparable." * (not all(x.comparable for x in settings))
    layout.key += " Curves are the Universal Scalability Law." * fitted
    return draw(chart, ax, replace(layout, legend="line", values="y", shared="x"), paint, from_zero)


def _ranked(chart: Chart, ax: Axes | None, panels: _Panels, scale: Scale, layout: Layout) -> Axes:
    def best_first(setting: Setting) -> tuple[bool, float]:
        return not setting.comparable, scale.metric.sign * setting.median

    ranked = {panel: sorted(_settings(own), key=best_first) for panel, own in panels.items()}
    rows = {panel: list(dict.fromkeys(map(_row_name, own))) for panel, own in ranked.items()}

    def paint(ax: Axes, panel: str) -> None:
        count = len(panels[panel])
        for index, (name, batch) in enumerate(panels[panel].items()):
            y = np.array([rows[panel].index(_row_name(each)) for each in batch.settings], float)
            y += (index - (count - 1) / 2) * 0.7 / count
            solid = [each.may_be_best for each in batch.settings]
            _paint_settings(ax, chart, name, batch, scale, y, "x", solid)
        name_rows(ax, rows[panel], chart.panel_width * 0.3)

    if not all(each.may_be_best for each in _settings(*panels.values())):
        layout.key += " Hollow ones are ruled out."
    layout.title = layout.findings.get(WHOLE, f"Settings ranked by {scale.metric.name}")
    layout.xlabel, layout.ylabel = layout.ylabel, layout.xlabel
    layout.height = rows_height(max(map(len, rows.values()))) * 0.9
    return draw(chart, ax, replace(layout, legend="dot", values="x", shared=""), paint)


def _paint_settings(
    ax: Axes, chart: Chart, name: str, batch: SweepBatch, scale: Scale, places: Floats,
    along: Which, solid: Sequence[bool], **look: Any,
) -> None:  # fmt: skip
    """Draw the medians and intervals ``along`` an axis, at ``places`` on the other."""
    pen = chart.pens[name]
    found = scale(np.array([(x.median, x.low, x.high) for x in batch.settings], np.float64).T)
    # The best of few runs can have a vast interval, which runs off the edge of the panel.
    values = scale(np.concatenate([each.values for each in batch.settings]))
    shown = values.min() - np.ptp(values) / 4, values.max() + np.ptp(values) / 4
    paint_intervals(ax, pen, places, rounded(found[1:]), along, width=1.5, shown=shown)
    x, y = (found[0], places) if along == "x" else (places, found[0])
    pen.dots(ax, x, y, label=name, **look)
    if (hollow := ~np.array(solid)).any():
        pen.dots(ax, x[hollow], y[hollow], mfc=chart.theme.paper)


def _row_name(setting: Setting) -> str:
    return _TIMES.join(setting.labels.values())


def _finding(batches: Mapping[str, SweepBatch], scale: Scale) -> str:
    if len(batches) <= _MOST_NAMED:
        return "; ".join(f"{name} {in_brief(batch)}" for name, batch in batches.items())
    medians = sorted((batch.ranked[0].median, name) for name, batch in batches.items())
    ends = (f"{scale.spell(median)} ({name})" for median, name in (medians[0], medians[-1]))
    return "best medians from {} to {}".format(*ends)


def _is_evener_as_logs(tried: Floats) -> bool:
    """As 1, 2, 4, 8 and 16 are, whose first few would be squeezed against the axis."""
    gaps, log_gaps = np.diff(tried), np.diff(np.log(tried))
    is_evener = log_gaps.max() / log_gaps.min() < gaps.max() / gaps.min()
    return bool(is_evener and tried[-1] > _WIDE_RANGE * tried[0])
