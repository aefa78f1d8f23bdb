"""``seeds``: each variant's runs under each seed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from rbstats.analysis import seeds as api
from rbstats.analysis.inputs import Input
from rbstats.analysis.options import ALPHA, EFFECT
from rbstats.analysis.seeds import SeedsResult
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.labels import natural_key
from rbstats.model.units import Floats
from rbstats.phrases import listing
from rbstats.show.figures.axis import Scale, scattered
from rbstats.show.figures.chart import WHOLE
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import results_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import SMALL
from rbstats.show.figures.text import wrapped
from rbstats.show.figures.wording import MOST_NAMED
from rbstats.show.words.seeds import subject_of

_FINDINGS = {
    "seed-dependent": "the seed changes the result",
    "consistent": "the result is consistent across seeds",
    "inconclusive": "inconclusive, the runs cannot tell whether the seed matters",
    "too-few-runs": "too few runs to tell whether the seed matters",
    "not-comparable": "not comparable, as they did different work",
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
    first = next(iter(results.values()))
    if not (every := sorted({s for r in results.values() for s in r.seeds}, key=natural_key)):
        raise UsageError("no run has a seed label. Add a seed column, or use `rbstats record`.")
    values = (each.values for r in results.values() for b in r.batches for each in b.seeds)
    scale, names = Scale.of(first.tested, values), chart.usable_names
    width = min(0.8 / len(names), 0.3)
    joins_pairs = first.paired and len(names) == 2
    changes = {each.seed: each.ratio for each in first.per_seed}
    if len(names) != 2 or len(results) > 1:
        changes = {}

    def place(name: str, seed: str) -> float:
        return every.index(seed) + (names.index(name) - (len(names) - 1) / 2) * width

    def paint(ax: Axes, panel: str) -> None:
        for batch in results[panel].batches:
            pen = chart.pens[batch.name]
            for each in batch.seeds:
                x = place(batch.name, each.seed)
                ax.plot(
                    x + scattered(each.runs, 0 if joins_pairs else width * 0.5),
                    scale(each.values), ls="", color=pen.color, marker=pen.marker,
                    ms=6 if len(names) <= 4 else 4, mew=0, alpha=0.85,
                )  # fmt: skip
                if not joins_pairs:
                    ends = x - width * 0.42, x + width * 0.42
                    ax.hlines(scale(each.median), *ends, color=chart.theme.ink, lw=1.6)
        for change in results[panel].per_seed if joins_pairs else ():
            sides = [place(name, change.seed) for name in (change.baseline, change.candidate)]
            pairs: Floats = scale(np.column_stack([change.sample.old, change.sample.new]))
            links = [np.column_stack([sides, pair]) for pair in pairs]
            ax.add_collection(LineCollection(links, color=chart.theme.muted, lw=0.9, zorder=1))

    def ticks(ax: Axes, _: str) -> None:
        shown = range(0, len(every), -(-len(every) // max(int(chart.panel_width * 1.6), 1)))
        labels = [
            wrapped(seed, (chart.panel_width - 1) / len(shown), SMALL, lines=1)
            + (f"\n{numbers.change(changes[seed])}" if seed in changes else "")
            for seed in (every[index] for index in shown)
        ]
        ax.set_xticks(shown, labels, parse_math=False)
        ax.set_xlim(-0.5, len(every) - 0.5)
        ax.grid(visible=False, axis="x")

    findings = {panel: _in_brief(result) for panel, result in results.items()}
    subject = subject_of(first) if len(names) <= MOST_NAMED else f"{len(names)} variants"
    lines = "a line joins each pair" if joins_pairs else "the lines are medians"
    layout = Layout(
        title=f"{subject}: {findings[WHOLE]}" if WHOLE in findings else f"{subject} across seeds",
        xlabel="seed, and the typical change under it" if changes else "seed",
        ylabel=scale.label,
        key=f"Each dot is a run; {lines}.",
        alt=_alt(first, changes) if len(results) == 1 else "",
        findings=findings,
        legend="dot",
        values="y",
    )
    return draw(chart, ax, layout, paint, ticks)


def _in_brief(result: SeedsResult) -> str:
    return _FINDINGS[result.verdict] + ("" if result.p is None else f" ({numbers.p_is(result.p)})")


def _alt(result: SeedsResult, changes: dict[str, float]) -> str:
    each = [f"{numbers.change(ratio)} under seed {seed}" for seed, ratio in changes.items()]
    return (f"{result.metric} changes by {listing(each)}. " if each else "") + result.message
