"""``memory``: what grew between heap dumps, a size over time, or the heap's slots."""

from __future__ import annotations

from collections.abc import Mapping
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
from rbstats.phrases import listing, tallied
from rbstats.show.figures import wording
from rbstats.show.figures.axis import (
    Scale,
    clock_unit,
    rounded,
)
from rbstats.show.figures.chart import WHOLE, Chart, panel_of
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    result_to_draw,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.rows import (
    Bar,
    Section,
    name_rows,
    paint_sections,
    rows_height,
    sections_height,
)
from rbstats.show.figures.text import wrapped
from rbstats.show.words.memory import dumps_in_brief, in_brief, kinds_of, place_of, size_in_words

_MOST_POINTS = 300
_MOST_LINES, _MOST_CLASSES = 7, 5

_Panels = Mapping[str, Mapping[str, BatchMemory]]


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
    # ``per`` has named each batch's parts "variant: value".
    names = ((x.name.rsplit(": ", 1) if result.per else (x.name, None), x) for x in result.batches)
    panels = chart.split_entries(
        result.per, ((panel_of(result.per, g), name, x) for (name, g), x in names)
    )
    findings = {panel: _finding(own) for panel, own in panels.items()}
    if any(usage.kind for usage in result.batches):
        return _over_time(chart, ax, panels, findings)
    if not any(usage.heap for usage in result.batches):
        raise UsageError(
            "there is one size for each run. Draw those with `runs`, and the metric rss."
        )

    def paint(ax: Axes, panel: str) -> None:
        for name, usage in panels[panel].items():
            if heap := usage.heap:
                row, color = chart.names.index(name), chart.pens[name].color
                ax.barh(row, heap.available_slots / 1000, 0.6, color=color, alpha=0.3, lw=0)
                ax.barh(row, heap.live_slots / 1000, 0.6, color=color, lw=0)
        name_rows(ax, chart.names, chart.width * 0.27)

    layout = Layout(
        title=findings.get(WHOLE, "Ruby's heap"),
        xlabel="heap slots (thousands), lower is better",
        key="The solid part is live; the pale part is empty.",
        findings=findings,
        height=rows_height(len(chart.names)),
    )
    return draw(chart, ax, layout, paint)


def _finding(usages: Mapping[str, BatchMemory]) -> str:
    if len(usages) <= wording.MOST_NAMED:
        return "; ".join(f"{name}: {in_brief(usage)}" for name, usage in usages.items())
    kinds = (usage.kind or "with only a GC.stat" for usage in usages.values())
    return f"{len(usages)} variants: {tallied(kinds)}"


def _over_time(chart: Chart, ax: Axes | None, panels: _Panels, findings: Mapping[str, str]) -> Axes:
    names = {usage: name for own in panels.values() for name, usage in own.items()}
    is_rss = any(usage.trend and usage.trend.is_rss for usage in names)
    trends = {u: trend for u in names if (trend := u.rss_trend if is_rss else u.object_trend)}
    lives = [life for trend in trends.values() for life in trend.lives]
    metric = Metric("RSS", BYTES, "lower") if is_rss else Metric("live objects", "", "lower")
    scale = Scale.of(metric, (life.size for life in lives))
    timed = all(life.timed for life in lives)
    step, unit = clock_unit(max(life.time[-1] for life in lives)) if timed else (1, "samples")

    def paint(ax: Axes, panel: str) -> None:
        for usage in filter(trends.__contains__, panels[panel].values()):
            trend, pen = trends[usage], chart.pens[names[usage]]
            for life in trend.lives:
                kept = np.unique(np.linspace(0, len(life.time) - 1, _MOST_POINTS).astype(int))
                time, size = life.time[kept] / step, scale(life.size[kept])
                pen.line(ax, time, size, ls="-", lw=2.2, alpha=0.35, label=names[usage])
            for curve in trend.curves if trend.kind != "too-short" else ():
                rows = curve.rows((trend.growth.since, 1))
                ends, size = curve.time[rows][[0, -1]], np.full(2, curve.level)
                if trend.growth.rate:
                    size = np.polynomial.Polynomial.fit(curve.time[rows], curve.size[rows], 1)(ends)
                pen.line(ax, ends / step, rounded(scale(size)), lw=1.1)

    layout = Layout(
        title=findings.get(WHOLE, "RSS over time" if is_rss else "Live objects over time"),
        xlabel=f"{unit} since the start",
        ylabel=scale.label,
        key="Each broad line is a process. A thin line is its late rate or its level, if any.",
        findings=findings,
        legend="line",
        names=list(dict.fromkeys(names[usage] for usage in trends)),
        values="y",
        shared="",
    )
    return draw(chart, ax, layout, paint)


def _growth_by_line(chart: Chart, ax: Axes | None, growth: HeapGrowth) -> Axes:
    chart.panels = {WHOLE: []}  # Dumps are not runs, so there are none to count.
    sites = growth.sites[:_MOST_LINES]
    lines = [(place_of(s) if s.file else s.held_by, s.bytes, s.objects, kinds_of(s)) for s in sites]
    classes = [(x.name, x.bytes, x.objects, "") for x in growth.classes[:_MOST_CLASSES]]
    sizes = [(name, size) for name, size, *_ in (*lines, *classes)]
    scale = Scale.of(Metric("growth", BYTES, "lower"), [max((x for _, x in sizes), default=0)])

    def bar(name: str, size: float, objects: int, kind: str) -> Bar:
        words = f"{objects:+,} {kind}" if objects else "the same objects"
        return Bar(name, scale(size), wrapped(words, 1.8))

    sections = [
        Section("By line", chart.theme.palette[0], [bar(*each) for each in lines]),
        Section("By class", chart.theme.palette[1], [bar(*each) for each in classes]),
    ]
    layout = Layout(
        title=dumps_in_brief(growth),
        xlabel=scale.label,
        key="Each bar is the growth in bytes. Beside it is the growth in objects.",
        alt=f"What grew: {listing(f'{name} by {size_in_words(size)}' for name, size in sizes)}.",
        height=sections_height(chart, sections),
        most_ticks=4,
    )
    return draw(chart, ax, layout, lambda ax, _: paint_sections(ax, chart, sections, 0.38))
