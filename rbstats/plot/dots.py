"""``runs`` and ``drift``: every run as a dot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rbstats.analysis import quality
from rbstats.analysis.compare.api import compare
from rbstats.analysis.inputs import Input
from rbstats.analysis.metrics import find_metric
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, kept_runs
from rbstats.model.labels import as_number
from rbstats.model.run import Run
from rbstats.model.units import Floats
from rbstats.plot.axis import Scale, name_rows, rows_height, scattered
from rbstats.plot.scene import Frame, Options, Scene
from rbstats.plot.style import Pen
from rbstats.plot.wording import values_title, verdict_title
from rbstats.render import numbers
from rbstats.screening import require_runs
from rbstats.stats import diagnostics


def _scale(scene: Scene, metric: str | None) -> Scale:
    members = all_runs(scene.batches)
    measured = kept_runs(scene.batches) or [run for run in members if run.metrics]
    if not measured:
        require_runs(scene.batches)
    found = find_metric(metric, measured)
    return Scale.of(found, [_values(measured, found.name)])


def _values(runs: Sequence[Run], metric: str) -> Floats:
    return np.array([each.value if (each := run.reading(metric)) else np.nan for run in runs])


def _dots(ax: Axes, batch: Batch, x: Floats, y: Floats, pen: Pen, ink: str) -> None:
    kept = np.array([run.kept for run in batch.members])
    size = 6 if len(kept) <= 40 else 3
    ax.plot(
        x[kept], y[kept], ls="", marker=pen.marker, ms=size, mew=0, alpha=0.85, color=pen.color,
        label=batch.name, rasterized=len(kept) > 2000,
    )  # fmt: skip
    if not kept.all():
        ax.plot(x[~kept], y[~kept], ls="", marker="x", ms=size + 1, mew=1.3, color=ink)


def _rejected_key(scene: Scene, metric: str) -> str:
    rejected = [run for batch in scene.batches for run in batch.members if not run.kept]
    return " A thin cross is a rejected run." if any(r.reading(metric) for r in rejected) else ""


def runs(
    *inputs: Input,
    metric: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Every run as a dot, in a row for each variant. Two variants get their verdict as a title."""
    scene = Scene("runs", inputs, options, {"metric": metric, "paired_by": paired_by, "per": per})
    scale, names = _scale(scene, metric), [batch.name for batch in scene.batches]
    name = scale.metric.name

    def paint(ax: Axes, panel: str) -> None:
        for batch in scene.panels[panel]:
            row, values = names.index(batch.name), scale(_values(batch.members, name))
            y = row + scattered(len(values), 0.5)
            _dots(ax, batch, values, y, scene.pens[batch.name], scene.theme.ink)
            if len(kept := batch.values(name)):
                middle = scale(float(np.median(kept)))
                ax.vlines(middle, row - 0.36, row + 0.36, color=scene.theme.ink, lw=1.8, zorder=3)

    def frame() -> Frame:
        usable = scene.usable("") if "" in scene.panels else []
        medians = {b.name: float(np.median(v)) for b in usable if len(v := b.values(name))}
        title = values_title(f"Median {name}" if medians else f"Each run's {name}", medians, scale)
        if len(medians) == len(names) == 2:
            result = compare(scene.arranged, metric=metric, paired_by=paired_by)
            title = verdict_title(result.comparisons[0])
        key = f"Each dot is a run; the line is their median.{_rejected_key(scene, name)}"
        share = (False, True)
        return Frame(title, scale.label, "", "x", key, height=rows_height(len(names)), share=share)

    def ticks(ax: Axes, _: str) -> None:
        name_rows(ax, names, 1.9 if len(scene.panels) == 1 else 1.2)

    return scene.draw(ax, frame, paint, ticks)


def drift(
    *inputs: Input,
    metric: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """The runs in time order, to show a machine that changed or sides that did not take turns."""
    scene = Scene("drift", inputs, options, {"metric": metric, "per": per})
    scale = _scale(scene, metric)
    name = scale.metric.name
    when, label = _clock(scene.batches)

    def times(runs: Sequence[Run]) -> Floats:
        return np.array([when.get(run.identity.partition("/")[0], np.nan) for run in runs])

    def paint(ax: Axes, panel: str) -> None:
        for batch in scene.panels[panel]:
            pen, x, y = scene.pens[batch.name], times(batch.members), _values(batch.members, name)
            order = [i for i in np.argsort(x, kind="stable") if batch.members[i].kept]
            ax.plot(x[order], scale(y[order]), color=pen.color, ls=pen.dashes, lw=0.9, alpha=0.5)
            _dots(ax, batch, x, scale(y), pen, scene.theme.ink)

    def finding(panel: str) -> str:
        measured = [[run for run in b.kept if run.reading(name)] for b in scene.panels[panel]]
        p, sign = diagnostics.trend([(times(each), _values(each, name)) for each in measured])
        moved = f"{name} {'rose' if sign > 0 else 'fell'} as the runs went on"
        steady = f"{'a possible' if p <= 0.05 else 'no clear'} trend in {name}"
        return f"{moved if p <= quality.QUIET_LEVEL else steady} ({numbers.p_is(p)})"

    def frame() -> Frame:
        findings = {panel: finding(panel) for panel in scene.panels}
        title = f"Runs in order: {findings['']}" if "" in findings else "Runs in order"
        key = f"Each dot is a run.{_rejected_key(scene, name)}"
        legend = scene.keys("dot", [batch.name for batch in scene.batches])
        return Frame(title, label, scale.label, "y", key, legend=legend, findings=findings)

    def ticks(ax: Axes, _: str) -> None:
        if "since" not in label:
            ax.xaxis.set_major_locator(MaxNLocator(int(scene.panel_width) + 1, integer=True))

    return scene.draw(ax, frame, paint, ticks)


def _clock(batches: Sequence[Batch]) -> tuple[Mapping[str, float], str]:
    """When each run took place, by its identity, and what that number is."""
    kept, every = kept_runs(batches), all_runs(batches)
    if all(run.started is not None for run in kept):
        started = {r.identity.partition("/")[0]: r.started for r in every if r.started is not None}
        first = min(started.values())
        size, unit = (60, "minutes") if max(started.values()) - first > 180 else (1, "seconds")
        return {
            key: (t - first) / size for key, t in started.items()
        }, f"{unit} since the first run"
    for label, meaning in (("order", "place in the order"), ("block", "block"), ("run", "run")):
        numbered = {run: as_number(run.labels.get(label, "")) for run in every}
        if all(numbered[run] is not None for run in kept):
            known = {r.identity.partition("/")[0]: n for r, n in numbered.items() if n is not None}
            return known, meaning
    raise UsageError(
        f"{kept[0].source} does not say when its runs took place. Add a `started` column, capture "
        "their order from the paths as in 'results/a-{order}.txt', or use `rbstats record`."
    )
