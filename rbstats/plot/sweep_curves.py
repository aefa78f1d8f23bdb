"""``sweep``: a metric against a setting, or several settings ranked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.inputs import Input
from rbstats.analysis.sweep import api
from rbstats.analysis.sweep.result import SweepResult
from rbstats.analysis.sweep.series import Series, Setting
from rbstats.model.units import Floats
from rbstats.plot.axis import Scale, from_zero, name_rows, rows_height
from rbstats.plot.drawing import Layout, draw
from rbstats.plot.options import Options
from rbstats.plot.scene import WHOLE, Scene
from rbstats.render.numbers import quantity

_MOST_NAMED = 2


def sweep(
    *inputs: Input,
    over: str | Sequence[str],
    metric: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """The medians, intervals and scalability fit of :func:`rbstats.sweep`."""
    scene = Scene("sweep", inputs, options, {"over": over, "metric": metric, "per": per})
    results = {p: api.sweep(scene.inputs_of(p), over=over, metric=metric) for p in scene.panels}
    every = _all_series(results)
    scene.name_pens([series.batch.name for series in every])
    settings = [setting for series in every for setting in series.settings]
    scale = Scale.of(next(iter(results.values())).metric, (each.values for each in settings))
    has_axis = all(setting.number is not None for setting in settings)
    return (_curves if has_axis else _ranked)(scene, ax, results, scale)


def _all_series(results: Mapping[str, SweepResult]) -> list[Series]:
    return [series for result in results.values() for series in result.series]


def _medians(settings: Sequence[Setting], scale: Scale) -> Floats:
    """Rows of medians, low ends and high ends."""
    rows = [(each.median.estimate, each.median.low, each.median.high) for each in settings]
    return scale(np.array(rows, dtype=np.float64).T)


def _finding(result: SweepResult) -> str:
    series = result.series
    if len(series) <= _MOST_NAMED:
        return "; ".join(f"{each.batch.name} {result.in_brief(each)}" for each in series)
    medians = sorted((each.best.median.estimate, each.batch.name) for each in series)
    ends = (f"{quantity(v, result.metric.unit)} ({name})" for v, name in (medians[0], medians[-1]))
    return "best medians from {} to {}".format(*ends)


def _key(every: Sequence[Series]) -> str:
    ranged = any(each.median.low is not None for series in every for each in series.settings)
    return "Dots are medians, with intervals." if ranged else "Dots are medians."


def _curves(
    scene: Scene, ax: Axes | None, results: Mapping[str, SweepResult], scale: Scale
) -> Axes:
    every = _all_series(results)
    label = next(iter(results.values())).labels[0]
    tried = sorted({each.number or 0 for series in every for each in series.settings})

    def paint(ax: Axes, panel: str) -> None:
        for series in results[panel].series:
            pen, x = scene.pens[series.batch.name], [each.number or 0 for each in series.settings]
            median, low, high = _medians(series.settings, scale)
            ax.vlines(x, low, high, color=pen.color, lw=1.2)
            ax.plot(
                x, median, color=pen.color, ls="" if series.fit else pen.dashes,
                marker=pen.marker, ms=5 if len(x) < 12 else 3.5, label=series.batch.name,
            )  # fmt: skip
            if series.fit:
                load = np.linspace(min(each for each in x if each > 0), max(x), 200)
                ax.plot(load, scale(series.fit.at(load)), color=pen.color, ls=pen.dashes, lw=1.4)

    def ticks(ax: Axes, _: str) -> None:
        if 1 < len(tried) <= 8 and np.diff(tried).min() > np.ptp(tried) / scene.panel_width / 5:
            ax.set_xticks(tried)
        from_zero(ax)

    findings = {panel: _finding(result) for panel, result in results.items()}
    fitted = " Curves are the Universal Scalability Law." if any(s.fit for s in every) else ""
    layout = Layout(
        title=findings.get(WHOLE, f"How {scale.metric.name} changes with {label}"),
        xlabel=label,
        ylabel=scale.label,
        key=_key(every) + fitted,
        findings=findings,
        legend="line",
        names=[series.batch.name for series in every],
        values="y",
        share_y=False,
    )
    return draw(scene, ax, layout, paint, ticks)


def _ranked(
    scene: Scene, ax: Axes | None, results: Mapping[str, SweepResult], scale: Scale
) -> Axes:
    every = _all_series(results)
    labels = next(iter(results.values())).labels
    rows = {}
    for panel, result in results.items():
        settings = [setting for series in result.series for setting in series.settings]
        settings.sort(key=lambda setting: scale.metric.sign * setting.median.estimate)
        rows[panel] = list(dict.fromkeys(setting.key for setting in settings))

    def paint(ax: Axes, panel: str) -> None:
        count = len(results[panel].series)
        for index, series in enumerate(results[panel].series):
            pen = scene.pens[series.batch.name]
            median, low, high = _medians(series.settings, scale)
            y = np.array([rows[panel].index(each.key) for each in series.settings], np.float64)
            y += (index - (count - 1) / 2) * 0.7 / count
            ax.hlines(y, low, high, color=pen.color, lw=2)
            ax.plot(median, y, ls="", color=pen.color, marker=pen.marker, label=series.batch.name)

    def ticks(ax: Axes, panel: str) -> None:
        name_rows(ax, [" \u00d7 ".join(key) for key in rows[panel]], scene.panel_width * 0.3)

    findings = {panel: _finding(result) for panel, result in results.items()}
    layout = Layout(
        title=findings.get(WHOLE, f"Settings ranked by {scale.metric.name}"),
        xlabel=scale.label,
        ylabel=" \u00d7 ".join(labels),
        key=_key(every),
        findings=findings,
        legend="dot",
        names=[series.batch.name for series in every],
        values="x",
        height=rows_height(max(map(len, rows.values()))) * 0.9,
        share_x=False,
        share_y=False,
    )
    return draw(scene, ax, layout, paint, ticks)
