"""``seeds``: each variant's runs under each seed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from rbstats.analysis import seeds as api
from rbstats.analysis.inputs import ALPHA, EFFECT, Input
from rbstats.analysis.seeds import SeedsResult
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.labels import natural_key
from rbstats.model.units import Floats
from rbstats.phrases import listing
from rbstats.show.figures import wording
from rbstats.show.figures.axis import (
    Scale,
    scattered,
)
from rbstats.show.figures.chart import WHOLE
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    results_to_draw,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.text import wrapped
from rbstats.show.words.seeds import subject_of
from rbstats.show.words.verdicts import doubt_in_words

_FINDINGS = {
    "seed-dependent": "the seed changes the result",
    "consistent": "the result is consistent across seeds",
    "inconclusive": "inconclusive, the runs cannot tell whether the seed matters",
    "too-few-runs": "too few runs to tell whether the seed matters",
}


def seeds(
    *inputs: Input | SeedsResult,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    effect: float = EFFECT,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw the runs under each seed, with the verdict of :func:`rbstats.seeds`.

    Args:
        inputs: A result of :func:`rbstats.seeds`, or what that takes.
        metric, baseline, paired_by, alpha, effect: Without a result, as for that function.
        per: Without a result, a label with a panel for each value.
        ax: The axes to draw on; by default, a new figure's.
        options: Those that all figures share: see ``help(rbstats.plot)``.

    Returns:
        The axes, or the first panel's.

    Example:
        >>> import pandas as pd
        >>> runs = pd.DataFrame({"run": range(6), "seed": [1, 2] * 3, "time_ms": range(100, 106)})
        >>> rbstats.plot.seeds(rbstats.seeds(runs)).get_xlabel()
        'seed'
    """
    own: dict[str, Any] = {"metric": metric, "baseline": baseline, "paired_by": paired_by}
    own |= {"alpha": alpha, "effect": effect, "per": per}
    chart, results = results_to_draw(seeds, api.seeds, SeedsResult, inputs, options, own)
    chart.doubt = next((doubt_in_words(r.cause) for r in results.values() if r.cause), "")
    first = next(iter(results.values()))
    if not (every := sorted({s for r in results.values() for s in r.seeds}, key=natural_key)):
        raise UsageError("no run has a seed label. Add a seed column, or use `rbstats record`.")
    values = (each.values for r in results.values() for b in r.batches for each in b.seeds)
    scale, names = Scale.of(first.tested, values), chart.usable_names
    width, joins_pairs = min(0.8 / len(names), 0.3), first.paired and len(names) == 2
    has_changes = len(names) == 2 and len(results) == 1
    changes = {each.seed: numbers.change(each.ratio) for each in first.per_seed if has_changes}
    ticks = range(0, len(every), math.ceil(len(every) / max(int(chart.panel_width * 1.6), 1)))
    room = (chart.panel_width - 1) / len(ticks)
    labels = [f"{wrapped(every[x], room)}\n{changes.get(every[x], '')}".strip() for x in ticks]

    def place(name: str, seed: str) -> float:
        return every.index(seed) + (names.index(name) - (len(names) - 1) / 2) * width

    def paint(ax: Axes, panel: str) -> None:
        for batch in results[panel].batches:
            for each in batch.seeds:
                x, y = place(batch.name, each.seed), scale(each.values)
                spread = x + scattered(each.runs, 0 if joins_pairs else width * 0.5)
                size = 6 if len(names) <= 4 else 4
                chart.pens[batch.name].dots(ax, spread, y, ms=size, mew=0, alpha=0.85)
                if not joins_pairs:
                    ends = x - width * 0.42, x + width * 0.42
                    ax.hlines(scale(each.median), *ends, color=chart.theme.ink, lw=1.6)
        for change in results[panel].per_seed if joins_pairs else ():
            sides = [place(name, change.seed) for name in (change.baseline, change.candidate)]
            pairs: Floats = scale(np.column_stack([change.sample.old, change.sample.new]))
            links = [np.column_stack([sides, pair]) for pair in pairs]
            ax.add_collection(LineCollection(links, color=chart.theme.muted, lw=0.9, zorder=1))
        ax.set_xticks(ticks, labels, parse_math=False)
        ax.set_xlim(-0.5, len(every) - 0.5)
        ax.grid(visible=False, axis="x")

    findings = {panel: _in_brief(result) for panel, result in results.items()}
    subject = subject_of(first) if len(names) <= wording.MOST_NAMED else f"{len(names)} variants"
    lines = "a line joins each pair" if joins_pairs else "the lines are medians"
    spoken = [f"{change} under seed {seed}" for seed, change in changes.items()]
    alt = (f"{first.metric} changes by {listing(spoken)}. " if spoken else "") + first.message
    layout = Layout(
        title=f"{subject}: {findings[WHOLE]}" if WHOLE in findings else f"{subject} across seeds",
        xlabel="seed, and the typical change under it" if changes else "seed",
        ylabel=scale.label,
        key=f"Each dot is a run; {lines}.",
        alt=alt if len(results) == 1 else "",
        findings=findings,
        legend="dot",
        values="y",
    )
    return draw(chart, ax, layout, paint)


def _in_brief(result: SeedsResult) -> str:
    if result.cause:
        return f"cannot be compared, as {doubt_in_words(result.cause)}"
    return _FINDINGS[result.verdict] + ("" if result.p is None else f" ({numbers.p_is(result.p)})")
