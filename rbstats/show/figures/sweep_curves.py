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
    chart, panels = group_panels(chart, {p: r.batches for p, r in results.items()}, first._per)
    settings = [setting for batch in _every(panels) for setting in batch.settings]
    scale = Scale.of(first._metric, (each._values for each in settings))
    has_axis = all(setting._number is not None for setting in settings)
    return (_curves if has_axis else _ranked)(chart, ax, panels, scale, " \u00d7 ".join(first.over))


def _every(panels: _Panels) -> list[SweepBatch]:
    return [batch for own in panels.values() for batch in own.values()]


def _medians(settings: Sequence[Setting], scale: Scale) -> tuple[Floats, Floats, Floats]:
    """The medians, and the low and high ends, which for the best setting are computed."""
    rows = [(each.median, each.low, each.high) for each in settings]
    median, low, high = scale(np.array(rows, dtype=np.float64).T)
    return median, rounded(low), rounded(high)


def _in_view(batch: SweepBatch) -> Floats:
    """How far an axis may stretch. The best of few runs can have a vast interval."""
    values = np.concatenate([each._values for each in batch.settings])
    margin = np.ptp(values) / 4
    return np.array([values.min() - margin, values.max() + margin])


def _paint_intervals(ax: Axes, bars: Floats, view: Floats, along: Which, color: str) -> None:
    """Each bar is two points. One that passes ``view`` runs off the edge of the panel."""
    bars = bars[np.isfinite(bars).all(axis=(1, 2))]
    ax.add_collection(LineCollection(list(bars), color=color, lw=1.5), autolim=False)
    shown = bars.reshape(-1, 2).copy()
    axis = "xy".index(along)
    shown[:, axis] = shown[:, axis].clip(*view)
    ax.update_datalim(shown)


def _finding(batches: Mapping[str, SweepBatch], scale: Scale) -> str:
    if len(batches) <= _MOST_NAMED:
        return "; ".join(f"{name} {batch._in_brief}" for name, batch in batches.items())
    medians = sorted((batch._ranked[0].median, name) for name, batch in batches.items())
    ends = (f"{scale.spell(median)} ({name})" for median, name in (medians[0], medians[-1]))
    return "best medians from {} to {}".format(*ends)


def _alt(panels: _Panels) -> str:
    return " ".join(
        f"{name}{f' ({panel})' if panel else ''}: {batch.message}"
        for panel, own in panels.items()
        for name, batch in own.items()
    )


def _key(panels: _Panels) -> str:
    ranged = any(each.low is not None for batch in _every(panels) for each in batch.settings)
    return "Dots are medians, with intervals." if ranged else "Dots are medians."


def _curves(chart: Chart, ax: Axes | None, panels: _Panels, scale: Scale, label: str) -> Axes:
    tried = sorted({each._number or 0 for batch in _every(panels) for each in batch.settings})
    is_log = len(tried) > 2 and tried[0] > 0 and _is_evener_as_logs(np.array(tried))
    # One kind of line in a figure: a curve that rises above every run would mislead.
    fitted = all(batch.fit and not batch.fit._is_poor for batch in _every(panels))

    def paint(ax: Axes, panel: str) -> None:
        if is_log:
            ax.set_xscale("log")
        for name, batch in panels[panel].items():
            pen, x = chart.pens[name], [each._number or 0 for each in batch.settings]
            median, low, high = _medians(batch.settings, scale)
            bars = np.stack([np.column_stack([x, low]), np.column_stack([x, high])], axis=1)
            _paint_intervals(ax, bars, scale(_in_view(batch)), "y", pen.color)
            ax.plot(
                x, median, color=pen.color, ls="" if fitted else pen.dashes, lw=1.4,
                marker=pen.marker, ms=5 if len(x) < 12 else 3.5, label=name,
            )  # fmt: skip
            if fitted and batch.fit:
                load = rounded(np.geomspace(min(each for each in x if each > 0), max(x), 200))
                curve = rounded(scale(batch.fit._at(load)))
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
        key=_key(panels) + (" Curves are the Universal Scalability Law." if fitted else ""),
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
        settings.sort(key=lambda setting: scale.metric.sign * setting.median)
        rows[panel] = list(dict.fromkeys(map(_row_name, settings)))

    def paint(ax: Axes, panel: str) -> None:
        count = len(panels[panel])
        for index, (name, batch) in enumerate(panels[panel].items()):
            pen = chart.pens[name]
            median, low, high = _medians(batch.settings, scale)
            y = np.array([rows[panel].index(_row_name(each)) for each in batch.settings], float)
            y += (index - (count - 1) / 2) * 0.7 / count
            bars = np.stack([np.column_stack([low, y]), np.column_stack([high, y])], axis=1)
            _paint_intervals(ax, bars, scale(_in_view(batch)), "x", pen.color)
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
