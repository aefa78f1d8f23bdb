"""``sweep``: a metric against a setting, or several settings ranked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from rbstats.analysis import sweep as api
from rbstats.analysis.inputs import Input
from rbstats.analysis.sweep import Setting, SweepBatch, SweepResult
from rbstats.model.units import Floats
from rbstats.show.figures.axis import Scale, Which, from_zero, name_rows, rounded, rows_height
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.group_panels import group_panels
from rbstats.show.figures.inputs import results_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.words.sweep import in_brief

_MOST_NAMED = 2
_MOST_TICKS = 8
_WIDE_RANGE = 10  # From the smallest setting to the largest.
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
    first = next(iter(results.values()))
    chart, panels = group_panels(chart, {p: r.batches for p, r in results.items()}, first.per)
    settings = [setting for batch in _every(panels) for setting in batch.settings]
    scale = Scale.of(first.batches[0].metric, (each.values for each in settings))
    has_axis = all(setting.number is not None for setting in settings)
    return (_curves if has_axis else _ranked)(chart, ax, panels, scale, " \u00d7 ".join(first.over))


def _every(panels: _Panels) -> list[SweepBatch]:
    return [batch for own in panels.values() for batch in own.values()]


def _paint_settings(
    ax: Axes, chart: Chart, name: str, batch: SweepBatch, scale: Scale, places: Floats, along: Which
) -> Floats:
    """Draw the intervals ``along`` an axis, at ``places`` on the other. Returns the medians.

    The best of few runs can have a vast interval, which runs off the edge of the panel.
    """
    rows = [(each.median, each.low, each.high) for each in batch.settings]
    median, low, high = scale(np.array(rows, dtype=np.float64).T)
    bars = np.stack([np.column_stack([rounded(end), places]) for end in (low, high)], axis=1)
    bars = bars[np.isfinite(bars).all(axis=(1, 2))]
    values = scale(np.concatenate([each.values for each in batch.settings]))
    margin, shown = np.ptp(values) / 4, bars.reshape(-1, 2).copy()
    shown[:, 0] = shown[:, 0].clip(values.min() - margin, values.max() + margin)
    xy = [0, 1] if along == "x" else [1, 0]
    lines = LineCollection(list(bars[..., xy]), color=chart.pens[name].color, lw=1.5)
    ax.add_collection(lines, autolim=False)
    ax.update_datalim(shown[:, xy])
    return np.asarray(median)


def _finding(batches: Mapping[str, SweepBatch], scale: Scale) -> str:
    if len(batches) <= _MOST_NAMED:
        return "; ".join(f"{name} {in_brief(batch)}" for name, batch in batches.items())
    medians = sorted((batch.ranked[0].median, name) for name, batch in batches.items())
    ends = (f"{scale.spell(median)} ({name})" for median, name in (medians[0], medians[-1]))
    return "best medians from {} to {}".format(*ends)


def _alt(panels: _Panels) -> str:
    return " ".join(
        f"{name}{f' ({panel})' if panel else ''}: {batch.message}"
        for panel, own in panels.items()
        for name, batch in own.items()
    )


def _key(panels: _Panels) -> str:
    settings = [each for batch in _every(panels) for each in batch.settings]
    return "Dots are medians" + ", with intervals" * any(s.low is not None for s in settings) + "."


def _curves(chart: Chart, ax: Axes | None, panels: _Panels, scale: Scale, label: str) -> Axes:
    tried = sorted({each.number or 0 for batch in _every(panels) for each in batch.settings})
    is_log = len(tried) > 2 and tried[0] > 0 and _is_evener_as_logs(np.array(tried))
    # One kind of line in a figure: a curve that rises above every run would mislead.
    fitted = all(batch.fit and not batch.fit.is_poor for batch in _every(panels))
    any_out = not all(each.comparable for batch in _every(panels) for each in batch.settings)
    hollow = chart.theme.paper

    def paint(ax: Axes, panel: str) -> None:
        if is_log:
            ax.set_xscale("log")
        for name, batch in panels[panel].items():
            pen, x = chart.pens[name], np.array([each.number or 0 for each in batch.settings])
            median = _paint_settings(ax, chart, name, batch, scale, x, "y")
            ax.plot(
                x, median, color=pen.color, ls="" if fitted else pen.dashes, lw=1.4,
                marker=pen.marker, ms=5 if len(x) < 12 else 3.5, label=name,
            )  # fmt: skip
            out = np.array([not each.comparable for each in batch.settings])
            if out.any():
                ax.plot(x[out], median[out], ls="", color=pen.color, marker=pen.marker, mfc=hollow)
            if fitted and batch.fit:
                load = rounded(np.geomspace(x[(x > 0) & ~out].min(), x[~out].max(), 200))
                curve = rounded(scale(batch.fit.at(load)))
                ax.plot(load, curve, color=pen.color, ls=pen.dashes, lw=1.4)

    def ticks(ax: Axes, _: str) -> None:
        places = np.log(tried) if is_log else np.array(tried)
        room = np.ptp(places) / chart.panel_width / 5
        if 1 < len(tried) <= _MOST_TICKS and np.diff(places).min() > room:
            ax.set_xticks(tried)
        from_zero(ax)

    findings = {panel: _finding(own, scale) for panel, own in panels.items()}
    layout = Layout(
        title=findings.get(WHOLE, f"How {scale.metric.name} changes with {label}"),
        xlabel=label + (" (log scale)" if is_log else ""),
        ylabel=scale.label,
        key=_key(panels)
        + " Hollow ones are not comparable." * any_out
        + " Curves are the Universal Scalability Law." * fitted,
        alt=_alt(panels),
        findings=findings,
        legend="line",
        names=list(chart.pens),
        values="y",
        share_y=False,
    )
    return draw(chart, ax, layout, paint, ticks)


def _is_evener_as_logs(tried: Floats) -> bool:
    """As 1, 2, 4, 8 and 16 are, whose first few would be squeezed against the axis."""
    gaps, log_gaps = np.diff(tried), np.diff(np.log(tried))
    is_evener = log_gaps.max() / log_gaps.min() < gaps.max() / gaps.min()
    return bool(is_evener and tried[-1] > _WIDE_RANGE * tried[0])


def _ranked(chart: Chart, ax: Axes | None, panels: _Panels, scale: Scale, label: str) -> Axes:
    rows = {}
    for panel, own in panels.items():
        settings = [setting for batch in own.values() for setting in batch.settings]
        settings.sort(key=lambda each: (not each.comparable, scale.metric.sign * each.median))
        rows[panel] = list(dict.fromkeys(map(_row_name, settings)))

    def paint(ax: Axes, panel: str) -> None:
        count = len(panels[panel])
        for index, (name, batch) in enumerate(panels[panel].items()):
            pen = chart.pens[name]
            y = np.array([rows[panel].index(_row_name(each)) for each in batch.settings], float)
            y += (index - (count - 1) / 2) * 0.7 / count
            median = _paint_settings(ax, chart, name, batch, scale, y, "x")
            ax.plot(median, y, ls="", color=pen.color, marker=pen.marker, label=name)
            out = [not each.may_be_best for each in batch.settings]
            hollow = chart.theme.paper
            ax.plot(median[out], y[out], ls="", color=pen.color, marker=pen.marker, mfc=hollow)

    def ticks(ax: Axes, panel: str) -> None:
        name_rows(ax, rows[panel], chart.panel_width * 0.3)

    findings = {panel: _finding(own, scale) for panel, own in panels.items()}
    any_out = not all(each.may_be_best for batch in _every(panels) for each in batch.settings)
    layout = Layout(
        title=findings.get(WHOLE, f"Settings ranked by {scale.metric.name}"),
        xlabel=scale.label,
        ylabel=label,
        key=_key(panels) + (" Hollow ones are ruled out." if any_out else ""),
        alt=_alt(panels),
        findings=findings,
        legend="dot",
        names=list(chart.pens),
        values="x",
        height=rows_height(max(map(len, rows.values()))) * 0.9,
        share_x=False,
        share_y=False,
    )
    return draw(chart, ax, layout, paint, ticks)


def _row_name(setting: Setting) -> str:
    return " \u00d7 ".join(setting.labels.values())
