"""``percentiles``: grouped bars, as Rails Ruby Bench's posts drew them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from rbstats.analysis.distributions import Of, Quantity
from rbstats.analysis.inputs import Input, baseline_first
from rbstats.analysis.options import check_percentiles
from rbstats.model.metrics import percentile_name
from rbstats.plot.axis import Scale
from rbstats.plot.scene import Frame, Options, Scene
from rbstats.plot.style import SMALL
from rbstats.plot.wording import values_title
from rbstats.render import numbers

_LEVELS = (10, 50, 90, 99)
_GROUP_WIDTH = 0.84


def percentiles(
    *inputs: Input,
    of: Of | None = None,
    metric: str | None = None,
    percentiles: Sequence[float] | None = None,
    baseline: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Bars at the chosen percentiles, with run-to-run ranges and the change from the baseline."""
    own = {"of": of, "metric": metric, "percentiles": percentiles, "baseline": baseline, "per": per}
    scene = Scene("percentiles", inputs, options, own)
    quantity = Quantity.chosen(of, metric, scene.batches)
    names = [batch.name for batch in baseline_first(scene.batches, baseline) if batch.kept]
    asked = check_percentiles(_LEVELS if percentiles is None else percentiles)
    found = {p: {b: quantity.percentiles(b, asked) for b in scene.usable(p)} for p in scene.panels}
    every = np.array([values for panel in found.values() for values in panel.values()])
    shown = ~np.isnan(every).all(axis=0) if not np.isnan(every).all() else np.full(len(asked), True)
    levels = [level for level, is_shown in zip(asked, shown, strict=True) if is_shown]
    scale, width = Scale.of(quantity.metric, every), _GROUP_WIDTH / len(names)
    inches = (scene.panel_width - 0.7) / len(levels) * width

    def paint(ax: Axes, panel: str) -> None:
        if not found[panel]:
            return
        heights = {batch.name: scale(values[shown]) for batch, values in found[panel].items()}
        spreads = {b.name: [scale(end) for end in quantity.spread(b, levels)] for b in found[panel]}
        tallest = np.fmax.reduce([*heights.values(), *(high for _, high in spreads.values())])
        for batch in found[panel]:
            pen, tops = scene.pens[batch.name], heights[batch.name]
            x = np.arange(len(levels)) + (names.index(batch.name) + 0.5) * width - _GROUP_WIDTH / 2
            known = ~np.isnan(tops)
            ax.bar(
                x[known], tops[known], width, label=batch.name,
                color=pen.color, hatch=pen.hatch, ec=scene.theme.paper, lw=0.6,
            )  # fmt: skip
            low, high = spreads[batch.name]
            width_pt = min(1.2, inches * 6)
            halo = [withStroke(linewidth=2 * width_pt, foreground=scene.theme.paper, alpha=0.7)]
            ax.vlines(x, low, high, color=scene.theme.ink, lw=width_pt, path_effects=halo)
            if batch.name != names[0] and names[0] in heights and inches >= 0.1:
                ends = high if inches > 0.5 else tallest  # Upright labels share one line.
                for at, top, base, end in zip(x, tops, heights[names[0]], ends, strict=True):
                    if base > 0 and np.isfinite(top):
                        _mark(ax, numbers.change(top / base), at, np.fmax(top, end), inches)
        ax.margins(y=0.08 if inches > 0.5 else 0.2)

    def ticks(ax: Axes, _: str) -> None:
        ax.set_xticks(range(len(levels)), [percentile_name(level) for level in levels])
        ax.grid(visible=False, axis="x")

    def frame() -> Frame:
        at = levels.index(50) if 50 in levels else 0
        values = {batch.name: float(v[shown][at]) for batch, v in found.get("", {}).items()}
        what = f"{'Median' if levels[at] == 50 else percentile_name(levels[at])} " if values else ""
        what = what or "Percentiles of "
        keys = []
        if quantity.of != "runs" and any(len(batch.kept) > 1 for batch in scene.batches):
            keys.append("Bars describe all runs together; lines hold the middle 80% of runs.")
        if len(names) > 1 and inches >= 0.1:
            keys.append(f"Changes are from {names[0]}.")
        if np.isnan(every).any():
            keys.append("Percentiles that the data cannot support are left out.")
        title = values_title(what + quantity.metric.name, values, scale)
        legend = scene.keys("bar", names)
        return Frame(title, "percentile", scale.label, None, " ".join(keys), legend=legend)

    return scene.draw(ax, frame, paint, ticks)


def _mark(ax: Axes, text: str, x: float, y: float, inches: float) -> None:
    ax.annotate(
        text, (x, y), (0, 3), textcoords="offset points", ha="center", va="bottom",
        size=min(SMALL, inches * 68), rotation=0 if inches > 0.5 else 90,
    )  # fmt: skip
