"""``memory``: what grew between heap dumps, a size over time, or the heap's slots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.inputs import Input
from rbstats.analysis.memory import api
from rbstats.analysis.memory.api import BatchMemory, MemoryResult
from rbstats.analysis.memory.heap_growth import HeapGrowth
from rbstats.errors import UsageError
from rbstats.model.metrics import Metric
from rbstats.model.units import BYTES
from rbstats.phrases import listing
from rbstats.show.figures.axis import Scale, clock_unit, name_rows, rounded, rows_height
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import result_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import SMALL
from rbstats.show.figures.text import width_of
from rbstats.show.figures.wording import findings_title
from rbstats.show.words.memory import dumps_in_brief, in_brief, kinds_of, place_of, size_in_words

_MOST_POINTS = 300
_MOST_LINES, _MOST_CLASSES = 7, 5
_NAME_INCHES = 2.7

_Panels = Mapping[str, Sequence[BatchMemory]]


def memory(
    *inputs: Input | MemoryResult,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw what :func:`rbstats.memory` found.

    Heap dumps give the growth by line and by class. Otherwise it is each process's RSS or live
    objects over time or, with only one ``GC.stat`` a run, the heap's slots.

    Args:
        inputs: A result of :func:`rbstats.memory`, or what that takes.
        per: A label with a panel for each of its values.
        ax: Where to draw, in place of a new figure.
        options: Those that all figures share, listed in ``help(rbstats.plot)``.

    Returns:
        The ``Axes`` drawn on; with panels, the first.

    Example:
        >>> import pandas as pd
        >>> samples = pd.DataFrame({"time_s": range(0, 1800, 60), "rss_mib": range(200, 350, 5)})
        >>> rbstats.plot.memory(rbstats.memory(samples)).get_xlabel()
        'minutes since the start'
    """
    chart, result = result_to_draw(memory, api.memory, MemoryResult, inputs, options, {"per": per})
    if result.heap_growth:
        return _growth_by_line(chart, ax, result.heap_growth)
    chart, panels = _in_panels(chart, result)
    if any(usage.kind for usage in result.batches):
        return _over_time(chart, ax, panels)
    if any(usage.heap for usage in result.batches):
        return _slots(chart, ax, panels)
    raise UsageError("there is one size for each run. Draw those with `runs`, and the metric rss.")


def _in_panels(chart: Chart, result: MemoryResult) -> tuple[Chart, _Panels]:
    """``per`` has named each batch's parts "batch: value"."""
    if (per := result.per) is None:
        return chart, {WHOLE: result.batches}
    panels: dict[str, list[BatchMemory]] = {}
    for usage in result.batches:
        panels.setdefault(f"{per} {usage.name.rpartition(': ')[2]}", []).append(usage)
    batches = {name: [usage.batch for usage in own] for name, own in panels.items()}
    names = list(dict.fromkeys(_series(usage, per) for usage in result.batches))
    return chart.with_panels(per, batches).with_pens(names), panels


def _series(usage: BatchMemory, per: str | None) -> str:
    return usage.name if per is None else usage.name.rpartition(": ")[0]


def _findings(chart: Chart, panels: _Panels) -> dict[str, str]:
    return {
        panel: findings_title(
            [(_series(u, chart.per), u.kind or "with only a GC.stat", in_brief(u)) for u in usages]
        )
        for panel, usages in panels.items()
    }


def _over_time(chart: Chart, ax: Axes | None, panels: _Panels) -> Axes:
    usages = [usage for own in panels.values() for usage in own]
    is_rss = any(usage.trend and usage.trend.is_rss for usage in usages)
    trends = {u: trend for u in usages if (trend := u.rss_trend if is_rss else u.object_trend)}
    lives = [life for trend in trends.values() for life in trend.lives]
    metric = Metric("RSS", BYTES, "lower") if is_rss else Metric("live objects", "", "lower")
    scale = Scale.of(metric, (life.size for life in lives))
    timed = all(life.timed for life in lives)
    step, unit = clock_unit(max(life.time[-1] for life in lives)) if timed else (1, "samples")

    def paint(ax: Axes, panel: str) -> None:
        for usage in filter(trends.__contains__, panels[panel]):
            trend, name = trends[usage], _series(usage, chart.per)
            pen = chart.pens[name]
            for life in trend.lives:
                kept = np.unique(np.linspace(0, len(life.time) - 1, _MOST_POINTS).astype(int))
                time, size = life.time[kept], life.size[kept]
                ax.plot(time / step, scale(size), color=pen.color, lw=2.2, alpha=0.35, label=name)
            for curve in trend.curves if trend.kind != "too-short" else ():
                rows = curve.rows((trend.growth.since, 1))
                time, rate = curve.time[rows], trend.growth.rate
                size = curve.level + 0 * time
                if rate:
                    size = np.polynomial.Polynomial.fit(time, curve.size[rows], 1)(time)
                line = time[[0, -1]] / step, rounded(scale(size[[0, -1]]))
                ax.plot(*line, color=pen.color, ls=pen.dashes, lw=1.1)

    findings = _findings(chart, panels)
    layout = Layout(
        title=findings.get(WHOLE, f"{metric.name[0].upper()}{metric.name[1:]} over time"),
        xlabel=f"{unit} since the start",
        ylabel=scale.label,
        key="Each broad line is a process. A thin line is its late rate or its level, if any.",
        findings=findings,
        legend="line",
        names=list(dict.fromkeys(_series(usage, chart.per) for usage in trends)),
        values="y",
        share_x=False,
        share_y=False,
    )
    return draw(chart, ax, layout, paint)


def _slots(chart: Chart, ax: Axes | None, panels: _Panels) -> Axes:
    names = list(chart.pens)

    def paint(ax: Axes, panel: str) -> None:
        for usage in panels[panel]:
            if heap := usage.heap:
                name = _series(usage, chart.per)
                row, color = names.index(name), chart.pens[name].color
                ax.barh(row, heap.available_slots / 1000, 0.6, color=color, alpha=0.3, lw=0)
                ax.barh(row, heap.live_slots / 1000, 0.6, color=color, lw=0)

    findings = _findings(chart, panels)
    layout = Layout(
        title=findings.get(WHOLE, "Ruby's heap"),
        xlabel="heap slots (thousands), lower is better",
        key="The solid part is live; the pale part is empty.",
        findings=findings,
        height=rows_height(len(names)),
    )
    return draw(chart, ax, layout, paint, lambda ax, _: name_rows(ax, names, 1.9))


@dataclass(frozen=True)
class _OfDumps(Chart):
    """Dumps are not runs, so there are none to count."""

    def counts(self) -> str:
        return ""


def _growth_by_line(chart: Chart, ax: Axes | None, growth: HeapGrowth) -> Axes:
    chart = _OfDumps(*(getattr(chart, each.name) for each in fields(Chart)))
    lines, classes = growth.sites[:_MOST_LINES], growth.classes[:_MOST_CLASSES]
    bars = [(place_of(s) if s.file else s.held_by, s.objects, s.bytes, kinds_of(s)) for s in lines]
    names = ["by line", *(bar[0] for bar in bars), "by class", *(each.name for each in classes)]
    bars += [(each.name, each.objects, each.bytes, "") for each in classes]
    headings = (0, len(lines) + 1)
    sizes = np.array([size for _, _, size, _ in bars] or [0], np.float64)
    scale = Scale.of(Metric("growth", BYTES, "lower"), [sizes[[sizes.argmax()]]])

    def paint(ax: Axes, panel: str) -> None:
        rows = [row for row in range(len(names)) if row not in headings]
        inches, ends = max(chart.panel_width - _NAME_INCHES - 0.5, 1), [0.0]
        for row, width, (_, objects, _, kind) in zip(rows, scale(sizes), bars, strict=False):
            ax.barh(row, width, 0.62, color=chart.theme.palette[row > headings[1]], lw=0)
            text = f"{objects:+,} {kind}" if objects else "the same objects"
            ax.annotate(
                text, (width, row), (4, 0), textcoords="offset points", va="center",
                fontsize=SMALL, color=chart.theme.ink, parse_math=False,
            )  # fmt: skip
            ends.append(width / max(1 - (width_of(text, SMALL) + 0.1) / inches, 0.3))
        ax.set_xlim(0, max(ends) or 1)

    def ticks(ax: Axes, panel: str) -> None:
        name_rows(ax, names, _NAME_INCHES)
        for row in headings:
            ax.get_yticklabels()[row].set_fontweight("bold")

    largest = listing(f"{name} by {size_in_words(size)}" for name, _, size, _ in bars)
    layout = Layout(
        title=dumps_in_brief(growth),
        xlabel=scale.label,
        key="Each bar is the growth in bytes. Beside it is the growth in objects.",
        alt=f"What grew: {largest}.",
        height=0.8 * rows_height(len(names)),
    )
    return draw(chart, ax, layout, paint, ticks)
