"""``memory``: RSS over time or, with only a ``GC.stat``, the heap's slots."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.inputs import Input
from rbstats.analysis.memory import api
from rbstats.analysis.memory.result import Usage
from rbstats.model.metrics import Metric
from rbstats.model.units import BYTES
from rbstats.plot.axis import Scale, name_rows, rows_height
from rbstats.plot.scene import Frame, Options, Scene

_MOST_POINTS = 300
_MOST_NAMED = 3


def memory(
    *inputs: Input, per: str | None = None, ax: Axes | None = None, **options: Unpack[Options]
) -> Axes:
    """Each run's RSS over time, with the fit and the finding of :func:`rbstats.memory`."""
    scene = Scene("memory", inputs, options, {"per": per})
    usages = {panel: api.memory(scene.inputs_of(panel)).usages for panel in scene.panels}
    findings = {panel: _in_brief(found) for panel, found in usages.items()}
    traces = [run.memory for batch in scene.batches for run in batch.kept if run.memory]
    if not traces:
        return _slots(scene, ax, usages, findings)
    scale = Scale.of(Metric("RSS", BYTES, "lower"), (trace.rss for trace in traces))
    size, unit = (60, "minutes") if max(t.time.max() for t in traces) > 300 else (1, "seconds")

    def paint(ax: Axes, panel: str) -> None:
        for usage in usages[panel]:
            pen = scene.pens[usage.batch.name]
            for run, growth in usage.growth.items():
                assert run.memory is not None
                rows = np.unique(np.linspace(0, len(run.memory.time) - 1, _MOST_POINTS).astype(int))
                time, rss = run.memory.time[rows] / size, scale(run.memory.rss[rows])
                ax.plot(time, rss, color=pen.color, lw=2.4, alpha=0.35, label=usage.batch.name)
                if growth.time is not None and growth.fitted is not None:
                    fitted = scale(growth.fitted)
                    ax.plot(growth.time / size, fitted, color=pen.color, ls=pen.dashes, lw=1)

    def frame() -> Frame:
        return Frame(
            findings.get("", "RSS over time"), f"{unit} since the start", scale.label, "y",
            "Each broad line is a run, and the thin one its fit.", legend=scene.keys("line"),
            findings=findings, share=(False, False),
        )  # fmt: skip

    return scene.draw(ax, frame, paint)


def _slots(
    scene: Scene,
    ax: Axes | None,
    usages: Mapping[str, Sequence[Usage]],
    findings: Mapping[str, str],
) -> Axes:
    names = [batch.name for batch in scene.batches]

    def paint(ax: Axes, panel: str) -> None:
        for usage in usages[panel]:
            if heap := usage.heap:
                row, color = names.index(usage.batch.name), scene.pens[usage.batch.name].color
                ax.barh(row, heap.available_slots / 1000, 0.6, color=color, alpha=0.3, lw=0)
                ax.barh(row, heap.live_slots / 1000, 0.6, color=color, lw=0)

    def frame() -> Frame:
        return Frame(
            findings.get("", "Ruby's heap"), "heap slots (thousands), lower is better", "", None,
            "The solid part is live; the pale part is empty.", height=rows_height(len(names)),
            findings=findings,
        )  # fmt: skip

    return scene.draw(ax, frame, paint, lambda ax, _: name_rows(ax, names, 1.9))


def _in_brief(usages: Sequence[Usage]) -> str:
    if len(usages) <= _MOST_NAMED:
        return "; ".join(f"{each.batch.name}: {each.in_brief}" for each in usages)
    tally = Counter(each.kind or "with only a GC.stat" for each in usages)
    return f"{len(usages)} variants: " + ", ".join(f"{n} {kind}" for kind, n in tally.items())
