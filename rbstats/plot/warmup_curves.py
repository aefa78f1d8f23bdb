"""``warmup``: the typical timing along a run, its fitted curve and its onset."""

from __future__ import annotations

from collections import Counter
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
from rbstats.plot.scene import Frame, Options, Scene

_TYPICAL = Metric("typical time", SECONDS, "lower")
_MOST_NAMED = 3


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
    values = (finding.in_own_unit(np.exp(settling.points.y)) for finding, settling in fitted)
    scale = Scale.of(first.metric or _TYPICAL, values)

    def paint(ax: Axes, panel: str) -> None:
        for finding in results[panel].assessments:
            if (settling := finding.settling) is None:
                continue
            pen, points, end = scene.pens[finding.batch.name], settling.points, settling.length - 1
            seen = scale(finding.in_own_unit(np.exp(points.y)))
            size = 6 if over else 3.5
            ax.plot(
                points.x, seen, ls="", marker=pen.marker, ms=size, mew=0, color=pen.color, alpha=0.6
            )
            x = np.union1d(np.linspace(points.x[0], end, 400), points.x)
            curve = scale(finding.in_own_unit(settling.curves[0].at(x)))
            ax.plot(x, curve, color=pen.color, ls=pen.dashes, label=finding.batch.name)
            if finding.onset:
                ax.axvline(finding.onset, color=pen.color, lw=1.2, ls=(0, (4, 3)))
            if finding.onset and finding.interval:
                level = 0.98 - 0.02 * list(scene.pens).index(finding.batch.name)
                at_top = ax.get_xaxis_transform()
                ax.plot(finding.interval, [level] * 2, color=pen.color, lw=2.5, transform=at_top)

        ax.margins(y=0.1)

    def frame() -> Frame:
        findings = {panel: _in_brief(result.assessments) for panel, result in results.items()}
        key = f"Dots are {'runs' if over else 'stretches of requests'}; the line is the fit."
        if any(finding.onset for finding, _ in fitted):
            barred = any(finding.onset and finding.interval for finding, _ in fitted)
            key += f" Dashes mark the onset{'; the bar on top is its 95% interval' * barred}."
        return Frame(
            findings.get("", "Warmup"), over or "requests since the start", scale.label, "y", key,
            scale.range > 8, scene.keys("line"), findings=findings, share=(False, False),
        )  # fmt: skip

    return scene.draw(ax, frame, paint)


def _in_brief(findings: Sequence[Assessment]) -> str:
    if 1 < len(findings) <= _MOST_NAMED and all(each.kind == "warmup" for each in findings):
        ends = listing(f"{each.onset:,} for {each.batch.name}" for each in findings)
        return f"Warmup ends at request {ends}"
    if len(findings) <= _MOST_NAMED:
        return "; ".join(f"{each.batch.name}: {each.in_brief}" for each in findings)
    tally = Counter(each.kind for each in findings)
    return f"{len(findings)} variants: " + ", ".join(f"{n} {kind}" for kind, n in tally.items())
