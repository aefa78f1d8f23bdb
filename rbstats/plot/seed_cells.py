"""``seeds``: each variant's runs under each seed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.inputs import Input
from rbstats.analysis.options import ALPHA, EFFECT
from rbstats.analysis.seeds import api
from rbstats.analysis.seeds.checks import Conclusion
from rbstats.errors import UsageError
from rbstats.model.labels import natural_key
from rbstats.plot.axis import Scale, scattered
from rbstats.plot.drawing import Layout, draw
from rbstats.plot.options import Options
from rbstats.plot.scene import WHOLE, Scene
from rbstats.plot.style import SMALL
from rbstats.plot.text import wrapped
from rbstats.plot.wording import MOST_NAMED
from rbstats.render import numbers


def seeds(
    *inputs: Input,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    effect: float = EFFECT,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """The runs under each seed, with the verdict of :func:`rbstats.seeds`."""
    own: dict[str, Any] = {"metric": metric, "baseline": baseline, "paired_by": paired_by}
    own |= {"alpha": alpha, "effect": effect}
    scene = Scene("seeds", inputs, options, {**own, "per": per})
    results = {panel: api.seeds(scene.inputs_of(panel), **own) for panel in scene.panels}
    first = next(iter(results.values()))
    if not (every := sorted({s for r in results.values() for s in r.seeds}, key=natural_key)):
        raise UsageError("no run has a seed label. Add a seed column, or use `rbstats record`.")
    values = (v for r in results.values() for each in r.effects for v in each.values.values())
    scale, names = Scale.of(first.metric, values), scene.usable_names
    width = min(0.8 / len(names), 0.3)

    def paint(ax: Axes, panel: str) -> None:
        for each in results[panel].effects:
            pen = scene.pens[each.batch.name]
            offset = (names.index(each.batch.name) - (len(names) - 1) / 2) * width
            for seed, runs in each.values.items():
                x = every.index(seed) + offset
                ax.plot(
                    x + scattered(len(runs), width * 0.5), scale(runs), ls="", color=pen.color,
                    marker=pen.marker, ms=6 if len(names) <= 4 else 4, mew=0, alpha=0.85,
                )  # fmt: skip
                middle = scale(float(np.median(runs)))
                ax.hlines(middle, x - width * 0.42, x + width * 0.42, color=scene.theme.ink, lw=1.6)

    def ticks(ax: Axes, panel: str) -> None:
        ratios = results[panel].ratios
        changes = ratios[0].changes if len(ratios) == 1 and len(scene.panels) == 1 else {}
        shown = range(0, len(every), -(-len(every) // int(scene.panel_width * 1.6)))
        labels = []
        for seed in (every[index] for index in shown):
            ratio = changes[seed].ratio if seed in changes else None
            label = wrapped(seed, (scene.panel_width - 1) / len(shown), SMALL, lines=1)
            labels.append(label + (f"\n{numbers.change(ratio.estimate)}" if ratio else ""))
        ax.set_xticks(shown, labels, parse_math=False)
        ax.set_xlim(-0.5, len(every) - 0.5)
        ax.grid(visible=False, axis="x")

    findings = {panel: _in_brief(result.conclusion) for panel, result in results.items()}
    subject = first.subject if len(names) <= MOST_NAMED else f"{len(names)} variants"
    has_changes = len(first.ratios) == len(results) == 1
    layout = Layout(
        title=f"{subject} across seeds" + (f": {findings[WHOLE]}" if WHOLE in findings else ""),
        xlabel="seed, and the change under it" if has_changes else "seed",
        ylabel=scale.label,
        key="Each dot is a run; the lines are medians.",
        findings=findings,
        legend="dot",
        values="y",
    )
    return draw(scene, ax, layout, paint, ticks)


def _in_brief(found: Conclusion) -> str:
    return found.verdict + ("" if found.p is None else f" ({numbers.p_is(found.p)})")
