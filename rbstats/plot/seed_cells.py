"""``seeds``: each variant's runs under each seed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.inputs import Input
from rbstats.analysis.seeds import api
from rbstats.errors import UsageError
from rbstats.model.labels import natural_key
from rbstats.plot.axis import Scale, scattered
from rbstats.plot.scene import Frame, Options, Scene
from rbstats.plot.style import SMALL
from rbstats.plot.text import wrapped
from rbstats.render import numbers


def seeds(
    *inputs: Input,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """The runs under each seed, with the verdict of :func:`rbstats.seeds`."""
    own = {"metric": metric, "baseline": baseline, "paired_by": paired_by, "per": per}
    scene = Scene("seeds", inputs, options, own)
    results = {
        panel: api.seeds(
            scene.inputs_of(panel), metric=metric, baseline=baseline, paired_by=paired_by
        )
        for panel in scene.panels
    }
    first = next(iter(results.values()))
    if not (every := sorted({s for r in results.values() for s in r.seeds}, key=natural_key)):
        raise UsageError("no run has a seed label. Add a seed column, or use `rbstats record`.")
    values = (v for r in results.values() for each in r.effects for v in each.values.values())
    scale, names = Scale.of(first.metric, values), [b.name for b in scene.batches if b.kept]
    width = min(0.8 / len(names), 0.3)

    def paint(ax: Axes, panel: str) -> None:
        for effect in results[panel].effects:
            pen = scene.pens[effect.batch.name]
            offset = (names.index(effect.batch.name) - (len(names) - 1) / 2) * width
            for seed, own in effect.values.items():
                x = every.index(seed) + offset
                ax.plot(
                    x + scattered(len(own), width * 0.5), scale(own), ls="", color=pen.color,
                    marker=pen.marker, ms=6 if len(names) <= 4 else 4, mew=0, alpha=0.85,
                )  # fmt: skip
                middle = scale(float(np.median(own)))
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

    def frame() -> Frame:
        findings = {
            panel: found.verdict + ("" if found.p is None else f" ({numbers.p_is(found.p)})")
            for panel, found in ((panel, result.conclusion) for panel, result in results.items())
        }
        subject = first.subject if len(names) <= 3 else f"{len(names)} variants"
        title = f"{subject} across seeds" + (f": {findings['']}" if "" in findings else "")
        label = (
            "seed, and the change under it" if len(first.ratios) == len(results) == 1 else "seed"
        )
        key = "Each dot is a run; the lines are medians."
        return Frame(
            title, label, scale.label, "y", key, legend=scene.keys("dot"), findings=findings
        )

    return scene.draw(ax, frame, paint, ticks)
