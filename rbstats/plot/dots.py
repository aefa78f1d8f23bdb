"""``runs`` and ``drift``: every run as a dot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rbstats.analysis import quality
from rbstats.analysis.compare.api import compare
from rbstats.analysis.inputs import Input
from rbstats.analysis.metrics import find_metric
from rbstats.analysis.options import ALPHA, MARGIN
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, kept_runs
from rbstats.model.labels import as_number
from rbstats.model.run import Run
from rbstats.model.units import Floats
from rbstats.plot.axis import Scale, clock_unit, name_rows, rows_height, scattered
from rbstats.plot.drawing import Layout, draw
from rbstats.plot.options import Options
from rbstats.plot.scene import WHOLE, Scene
from rbstats.plot.style import Pen
from rbstats.plot.wording import values_title, verdict_title
from rbstats.render import numbers
from rbstats.screening import require_runs
from rbstats.stats import diagnostics

_SINCE = "since the first run"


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
    rejected = [run for run in all_runs(scene.batches) if not run.kept]
    return " A thin cross is a rejected run." if any(r.reading(metric) for r in rejected) else ""


def runs(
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
    """Every run as a dot, in a row for each variant. Two variants get their verdict as a title."""
    own: dict[str, Any] = {"metric": metric, "baseline": baseline, "paired_by": paired_by}
    own |= {"alpha": alpha, "margin": margin, "per": per}
    scene = Scene("runs", inputs, options, own, shows_rejected=True)
    scale, names = _scale(scene, metric), scene.names
    name = scale.metric.name

    def paint(ax: Axes, panel: str) -> None:
        for batch in scene.panels[panel]:
            row, values = names.index(batch.name), scale(_values(batch.members, name))
            y = row + scattered(len(values), 0.5)
            _dots(ax, batch, values, y, scene.pens[batch.name], scene.theme.ink)
            if len(kept := batch.values(name)):
                middle = scale(float(np.median(kept)))
                ax.vlines(middle, row - 0.36, row + 0.36, color=scene.theme.ink, lw=1.8, zorder=3)

    def ticks(ax: Axes, _: str) -> None:
        name_rows(ax, names, 1.9 if len(scene.panels) == 1 else 1.2)

    whole = scene.panels.get(WHOLE, [])
    medians = {b.name: float(np.median(b.values(name))) for b in whole if b.readings(name)}
    title = values_title(f"Median {name}" if medians else f"Each run's {name}", medians, scale)
    if len(medians) == len(names) == 2:
        title = verdict_title(compare(scene.arranged, **own).comparisons[0])
    layout = Layout(
        title=title,
        xlabel=scale.label,
        key=f"Each dot is a run; the line is their median.{_rejected_key(scene, name)}",
        values="x",
        height=rows_height(len(names)),
        share_x=False,
    )
    return draw(scene, ax, layout, paint, ticks)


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
        return np.array([when(run) for run in runs], dtype=np.float64)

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

    def ticks(ax: Axes, _: str) -> None:
        if not label.endswith(_SINCE):
            ax.xaxis.set_major_locator(MaxNLocator(int(scene.panel_width) + 1, integer=True))

    findings = {panel: finding(panel) for panel in scene.panels}
    layout = Layout(
        title=f"Runs in order: {findings[WHOLE]}" if WHOLE in findings else "Runs in order",
        xlabel=label,
        ylabel=scale.label,
        key=f"Each dot is a run.{_rejected_key(scene, name)}",
        findings=findings,
        legend="dot",
        names=scene.names,
        values="y",
    )
    return draw(scene, ax, layout, paint, ticks)


def _clock(batches: Sequence[Batch]) -> tuple[Callable[[Run], float | None], str]:
    """A function that says when a run took place, and what its number means."""
    kept = kept_runs(batches)
    if all(run.origin.started is not None for run in kept):
        times = [run.origin.started for run in all_runs(batches) if run.origin.started is not None]
        first, (size, unit) = min(times), clock_unit(max(times) - min(times))

        def elapsed(run: Run) -> float | None:
            return None if run.origin.started is None else (run.origin.started - first) / size

        return elapsed, f"{unit} {_SINCE}"
    for label, meaning in (("order", "place in the order"), ("block", "block"), ("run", "run")):
        if all(_numbered(label, run) is not None for run in kept):
            return partial(_numbered, label), meaning
    raise UsageError(
        f"{kept[0].origin.source} does not say when its runs took "
        "place. Add a `started` column, capture "
        "their order from the paths as in 'results/a-{order}.txt', or use `rbstats record`."
    )


def _numbered(label: str, run: Run) -> float | None:
    return as_number(run.labels.get(label, ""))
