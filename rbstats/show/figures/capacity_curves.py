"""``capacity``: latency against the rate, with the objective and where each curve crosses it."""

from __future__ import annotations

from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis import capacity as api
from rbstats.analysis.capacity import CapacityResult
from rbstats.analysis.inputs import Input
from rbstats.analysis.objective import Objectives
from rbstats.model.metrics import Metric
from rbstats.model.units import SECONDS
from rbstats.show.figures.axis import Scale, rounded
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import result_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.words import capacity as words

_HEADROOM = 2.5  # The axis goes up to this many times the objective. Overload would dwarf it.


def capacity(
    *inputs: Input | CapacityResult,
    slo: Objectives | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw each setting's latency against the rate, and mark the objective and each capacity.

    Args:
        inputs: A result of :func:`rbstats.capacity`, or the runs that it takes.
        slo: Without a result, the objective.
        ax: The axes to draw on; by default, a new figure's.
        options: Those that all figures share: see ``help(rbstats.plot)``.

    Returns:
        The axes.

    Example:
        >>> import pandas as pd
        >>> runs = pd.DataFrame({"run": [1, 2, 3], "rate": [50, 55, 60], "p90_ms": [90, 300, 900]})
        >>> rbstats.plot.capacity(runs, slo="p90=300ms").get_xlabel()
        'requests a second'
    """
    chart, result = result_to_draw(
        capacity, api.capacity, CapacityResult, inputs, options, {"slo": slo}
    )
    goal, drawn = result.slo[0], [batch for batch in result.batches if batch.curve]
    scale = Scale.of(Metric(goal.percentile, SECONDS, "lower"), [goal.seconds])
    idle = (
        max(batch.curve[0].latency or 0 for batch in result.batches if batch.curve) if drawn else 0
    )
    level, top = scale(goal.seconds), scale(max(_HEADROOM * goal.seconds, 1.1 * idle))

    def paint(ax: Axes, _: str) -> None:
        from scipy.optimize import isotonic_regression

        ax.axhline(level, color=chart.theme.muted, ls="--", lw=1)
        for batch in drawn:
            pen, points = chart.pens[batch.name], [x for x in batch.curve if x.latency is not None]
            rates = np.array([each.rate for each in points])
            values = scale(np.array([each.latency or 0 for each in points]))
            rising = np.exp(isotonic_regression(np.log(np.maximum(values, 1e-9))).x)
            pen.line(ax, rates, rounded(rising), lw=1.4, label=batch.name)
            failed = np.array([bool(each.errors) for each in points], dtype=bool)
            pen.dots(ax, rates[~failed], values[~failed], ms=3.5, alpha=0.55, mew=0)
            pen.dots(ax, rates[failed], np.minimum(values[failed], 0.98 * top), marker="x")
            if batch.capacity:
                if batch.high:
                    pen.line(ax, [batch.low or 0, batch.high], [level] * 2, lw=3, ls="-")
                mark = {"marker": ">"} if batch.low and not batch.high else {}
                pen.dots(
                    ax, [batch.capacity], [level], ms=9, mec=chart.theme.paper, zorder=5, **mark
                )

    def finish(ax: Axes, _: str) -> None:
        furthest = max((x.high or x.capacity or 0 for x in drawn), default=0)
        ax.set_xlim(0, min(1.25 * furthest, max(ax.get_xlim()[1], 1.05 * furthest)) or None)
        if ax.get_yscale() == "linear":
            ax.set_ylim(0, top)

    key = (
        "A run is one boot. The dashed line is the objective, and a large mark on it is a "
        "capacity, with its interval. Small dots pool the boots at each rate"
    )
    has_errors = any(point.errors for batch in drawn for point in batch.curve)
    layout = Layout(
        title=result.headline,
        xlabel="requests a second",
        ylabel=scale.label,
        key=f"{key}{', and crosses those with errors' * has_errors}.",
        alt=" ".join(f"{words.sentence(batch, result)}." for batch in result.batches),
        legend="line" if drawn[1:] else None,
        values="y",
    )
    return draw(chart, ax, layout, paint, finish)
