"""``memory``: RSS over time or, with only a ``GC.stat``, the heap's slots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.inputs import Input
from rbstats.analysis.memory import api
from rbstats.analysis.memory.result import Usage
from rbstats.model.batch import kept_runs
from rbstats.model.metrics import Metric
from rbstats.model.units import BYTES
from rbstats.plot.axis import Scale, clock_unit, name_rows, rows_height
from rbstats.plot.drawing import Layout, draw
from rbstats.plot.options import Options
from rbstats.plot.scene import WHOLE, Scene
from rbstats.plot.wording import findings_title

_MOST_POINTS = 300


def memory(
    *inputs: Input, per: str | None = None, ax: Axes | None = None, **options: Unpack[Options]
) -> Axes:
    """Each run's RSS over time, with the fit and the finding of :func:`rbstats.memory`."""
    scene = Scene("memory", inputs, options, {"per": per})
    usages = {panel: api.memory(scene.inputs_of(panel)).usages for panel in scene.panels}
    findings = {panel: _in_brief(found) for panel, found in usages.items()}
    traces = [run.measured.memory for run in kept_runs(scene.batches) if run.measured.memory]
    if not traces:
        return _slots(scene, ax, usages, findings)
    scale = Scale.of(Metric("RSS", BYTES, "lower"), (trace.rss for trace in traces))
    size, unit = clock_unit(max(trace.time.max() for trace in traces))

    def paint(ax: Axes, panel: str) -> None:
        for usage in usages[panel]:
            pen = scene.pens[usage.batch.name]
            for run, growth in usage.growth.items():
                assert run.measured.memory is not None
                rows = np.unique(
                    np.linspace(0, len(run.measured.memory.time) - 1, _MOST_POINTS).astype(int)
                )
                time, rss = (
                    run.measured.memory.time[rows] / size,
                    scale(run.measured.memory.rss[rows]),
                )
                ax.plot(time, rss, color=pen.color, lw=2.4, alpha=0.35, label=usage.batch.name)
                if growth.time is not None and growth.fitted is not None:
                    fitted = scale(growth.fitted)
                    ax.plot(growth.time / size, fitted, color=pen.color, ls=pen.dashes, lw=1)

    layout = Layout(
        title=findings.get(WHOLE, "RSS over time"),
        xlabel=f"{unit} since the start",
        ylabel=scale.label,
        key="Each broad line is a run, and the thin one its fit.",
        findings=findings,
        legend="line",
        values="y",
        share_x=False,
        share_y=False,
    )
    return draw(scene, ax, layout, paint)


def _slots(
    scene: Scene,
    ax: Axes | None,
    usages: Mapping[str, Sequence[Usage]],
    findings: Mapping[str, str],
) -> Axes:
    names = scene.names

    def paint(ax: Axes, panel: str) -> None:
        for usage in usages[panel]:
            if heap := usage.heap:
                row, color = names.index(usage.batch.name), scene.pens[usage.batch.name].color
                ax.barh(row, heap.available_slots / 1000, 0.6, color=color, alpha=0.3, lw=0)
                ax.barh(row, heap.live_slots / 1000, 0.6, color=color, lw=0)

    layout = Layout(
        title=findings.get(WHOLE, "Ruby's heap"),
        xlabel="heap slots (thousands), lower is better",
        key="The solid part is live; the pale part is empty.",
        findings=findings,
        height=rows_height(len(names)),
    )
    return draw(scene, ax, layout, paint, lambda ax, _: name_rows(ax, names, 1.9))


def _in_brief(usages: Sequence[Usage]) -> str:
    return findings_title(
        [(each.batch.name, each.kind or "with only a GC.stat", each.in_brief) for each in usages]
    )
