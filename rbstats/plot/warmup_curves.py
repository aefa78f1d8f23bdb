"""``warmup``: the typical timing along a run, its fitted curve and its onset."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.inputs import Input
from rbstats.analysis.warmup import api
from rbstats.analysis.warmup.assess import Assessment
from rbstats.errors import UsageError
from rbstats.model.metrics import Metric
from rbstats.model.units import SECONDS
from rbstats.phrases import listing
from rbstats.plot.axis import Scale
from rbstats.plot.drawing import Layout, draw
from rbstats.plot.options import Options
from rbstats.plot.scene import WHOLE, Scene
from rbstats.plot.wording import MOST_NAMED, findings_title

_TYPICAL = Metric("typical time", SECONDS, "lower")


def warmup(
    *inputs: Input,
    over: str | None = None,
    metric: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """The data, the fit and the onset of :func:`rbstats.warmup`."""
    scene = Scene("warmup", inputs, options, {"over": over, "metric": metric, "per": per})
    results = {p: api.warmup(scene.inputs_of(p), over=over, metric=metric) for p in scene.panels}
    first = next(iter(results.values()))
    fitted = [(f, f.settling) for r in results.values() for f in r.assessments if f.settling]
    if not fitted:
        raise UsageError(first.notes[0].message)
    values = (each.in_own_unit(np.exp(settling.points.y)) for each, settling in fitted)
    scale = Scale.of(first.metric or _TYPICAL, values)

    def paint(ax: Axes, panel: str) -> None:
        for each in results[panel].assessments:
            if (settling := each.settling) is None:
                continue
            pen, points, end = scene.pens[each.batch.name], settling.points, settling.length - 1
            seen = scale(each.in_own_unit(np.exp(points.y)))
            size = 6 if over else 3.5
            ax.plot(
                points.x, seen, ls="", marker=pen.marker, ms=size, mew=0, color=pen.color, alpha=0.6
            )
            x = np.union1d(np.linspace(points.x[0], end, 400), points.x)
            curve = scale(each.in_own_unit(settling.curves[0].at(x)))
            ax.plot(x, curve, color=pen.color, ls=pen.dashes, label=each.batch.name)
            if each.onset:
                ax.axvline(each.onset, color=pen.color, lw=1.2, ls=(0, (4, 3)))
            if each.onset and each.interval:
                level = 0.98 - 0.02 * list(scene.pens).index(each.batch.name)
                at_top = ax.get_xaxis_transform()
                ax.plot(each.interval, [level] * 2, color=pen.color, lw=2.5, transform=at_top)

        ax.margins(y=0.1)

    findings = {panel: _in_brief(result.assessments) for panel, result in results.items()}
    key = f"Dots are {'runs' if over else 'stretches of requests'}; the line is the fit."
    if marked := [each for each, _ in fitted if each.onset]:
        bar = "; the bar on top is its 95% interval" if any(e.interval for e in marked) else ""
        key += f" Dashes mark the onset{bar}."
    layout = Layout(
        title=findings.get(WHOLE, "Warmup"),
        xlabel=over or "requests since the start",
        ylabel=scale.label,
        key=key,
        findings=findings,
        legend="line",
        values="y",
        log=scale.range > 8,
        share_x=False,
        share_y=False,
    )
    return draw(scene, ax, layout, paint)


def _in_brief(every: Sequence[Assessment]) -> str:
    if 1 < len(every) <= MOST_NAMED and all(each.kind == "warmup" for each in every):
        ends = listing(f"{each.onset:,} for {each.batch.name}" for each in every)
        return f"Warmup ends at request {ends}"
    return findings_title([(each.batch.name, each.kind, each.in_brief) for each in every])
