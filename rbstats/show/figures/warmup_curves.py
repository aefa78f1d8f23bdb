"""``warmup``: the typical timing along a run, its fitted curve and its onset."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis import warmup as api
from rbstats.analysis.inputs import Input
from rbstats.analysis.warmup import WarmupBatch, WarmupResult
from rbstats.errors import UsageError
from rbstats.model.units import Floats
from rbstats.phrases import listing
from rbstats.show.figures.axis import (
    Scale,
    plain_ticks,
    rounded,
)
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    entries_in,
    results_to_draw,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import SMALL
from rbstats.show.figures.wording import MOST_NAMED
from rbstats.stats.warmup import Warmup

_SQUEEZED = 1 / 25  # What happens within this share of the axis is too near its start to be read.
_WITHOUT_A_WARMUP = {
    "flat": "no warmup shows in",
    "slowdown": "there is a slowdown in",
    "no-steady-state": "there is no steady state in",
    "too-short": "too little was recorded of",
}
_ROW = 0.075  # The share of a panel's height for one onset's interval.


def warmup(
    *inputs: Input | WarmupResult,
    over: str | None = None,
    metric: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw the timings, the fitted curve and the onset of :func:`rbstats.warmup`.

    Where most of a warmup is early in the run, the requests are on a logarithmic axis.

    Args:
        inputs: A result of :func:`rbstats.warmup`, or what that takes.
        over, metric: Without a result, as for that function.
        per: Without a result, a label with a panel for each value.
        ax: The axes to draw on; by default, a new figure's.
        options: Those that all figures share: see ``help(rbstats.plot)``.

    Returns:
        The axes, or the first panel's.

    Example:
        >>> import pandas as pd
        >>> requests = pd.DataFrame({"latency_ms": [30] * 100 + [10] * 200})
        >>> rbstats.plot.warmup(rbstats.warmup(requests)).get_xlabel()
        'requests since the start'
    """
    own = {"over": over, "metric": metric, "per": per}
    chart, results = results_to_draw(warmup, api.warmup, WarmupResult, inputs, options, own)
    result = next(iter(results.values()))
    panels = entries_in(chart, result.per, {p: each.batches for p, each in results.items()})
    every, over = [batch for own in panels.values() for batch in own.values()], result.over
    if not (fits := [each.course for each in every if each.course]):
        raise UsageError(result.notes[0].message)
    sign, end = every[0].metric.sign, max(found.length for found in fits)
    scale = Scale.of(every[0].metric, (np.exp(found.points.y) ** sign for found in fits))
    is_log = any(found.onset and _is_half_over(found, end * _SQUEEZED) for found in fits)
    # A logarithmic axis must also show 0, so it is linear up to here.
    first = min(each.points.x[each.points.x > 0].min() for each in fits) if is_log and over else 1
    start = 10 ** np.floor(np.log10(first))

    def paint(ax: Axes, panel: str) -> None:
        for name, batch in panels[panel].items():
            if found := batch.course:
                pen, seen = chart.pens[name], rounded(scale(np.exp(found.points.y) ** sign))
                pen.dots(ax, found.points.x, seen, ms=6 if over else 3.5, mew=0, alpha=0.6)
                x = _along(found)
                pen.line(ax, x, rounded(scale(found.curves[0].at(x) ** sign)), label=name)
        if is_log:
            ax.set_xscale("symlog", linthresh=start, linscale=0.4)
            powers = start * 10 ** np.arange(np.log10(end / start) + 1e-9)
            ticks = np.outer(powers, (1, 3) if len(powers) < 0.75 * chart.panel_width else 1)
            ax.set(xticks=[0, *ticks[ticks <= end]], xlim=(-0.3 * start, end * 1.2))

    findings = {panel: _in_brief(batches, over) for panel, batches in panels.items()}
    key = f"Dots are {'runs' if over else 'stretches of requests'}; the line is the fit."
    if any(each.onset for each in every):
        has_interval = any(each.onset and each.onset_high for each in every)
        key += f" Dashes mark the onset{'; the bracket below is its 95% interval' * has_interval}."
    layout = Layout(
        title=findings.get(WHOLE, "Warmup"),
        xlabel=(over or "requests since the start") + " (log scale)" * is_log,
        ylabel=scale.label,
        key=key,
        alt=" ".join(_alt(name, each, scale) for name, each in panels.get(WHOLE, {}).items()),
        findings=findings,
        legend="line",
        names=list({name: None for own in panels.values() for name in own if own[name].fit}),
        values="y",
        log=scale.range > 8,
        shared="",
    )
    return draw(chart, ax, layout, paint, lambda ax, p: _paint_onsets(ax, chart, panels[p]))


def _is_half_over(found: Warmup, request: float) -> bool:
    first, then, last = found.curves[0].at(np.array([0, request, found.length - 1]))
    return bool(abs(then - last) < abs(first - last) / 2)


def _along(found: Warmup) -> Floats:
    """Where to draw its curve: densely for either kind of axis, and on both sides of each step."""
    start, end = found.points.x[0], found.length - 1
    steps = np.array(found.curves[0].parameters.get("breaks", []))
    early = rounded(np.geomspace(start + 1, end + 1, 200) - 1).clip(start, end)
    return np.unique(np.concatenate([np.linspace(start, end, 300), early, steps, steps - 0.01]))


def _paint_onsets(ax: Axes, chart: Chart, batches: Mapping[str, WarmupBatch]) -> None:
    """Each interval is a thin, labelled bracket below the data, so that it is no series.

    The dashed lines end above the brackets, where they would cross the labels.
    """
    onsets = {name: batch.onset for name, batch in batches.items() if batch.onset}
    bracketed = [name for name in onsets if batches[name].onset_high]
    row, below = min(_ROW, 0.37 / max(len(bracketed), 1)), ax.get_xaxis_transform()
    for name, onset in onsets.items():
        color, batch = chart.pens[name].color, batches[name]
        if (low := batch.onset_low) is not None and (high := batch.onset_high):
            y = 0.03 + row * bracketed.index(name)
            ax.plot(onset, y, "o", color=color, ms=4, transform=below)
            ax.plot([low, high], [y, y], color=color, lw=0.9, marker="|", ms=7, transform=below)
            if row == _ROW and chart.panel_width > 3:
                words = f"{onset:,} ({low:,} to {high:,})"
                ax.annotate(words, (onset, y), (0, 4), below, "offset points", size=SMALL - 1)
        ax.axvline(onset, 0.03 + row * len(bracketed), color=color, lw=1.2, ls=(0, (4, 3)))
    if bracketed and not chart.options.get("ylim"):  # Lower the axis, with no new ticks.
        (bottom, top), share = ax.get_ylim(), row * len(bracketed) + 0.03
        plain_ticks(ax.yaxis, 7)
        ax.set_yticks([tick for tick in ax.get_yticks() if bottom <= tick <= top])
        from_shares = (ax.transScale + ax.transLimits).inverted()
        ax.set_ylim(from_shares.transform((0, share / (share - 1)))[1], top)


def _in_brief(batches: Mapping[str, WarmupBatch], over: str | None) -> str:
    onsets = {name: each.onset or 0 for name, each in batches.items() if each.kind == "warmup"}
    ends = listing(f"{onset:,} for {name}" for name, onset in onsets.items())
    if len(onsets) > MOST_NAMED:
        ends = f"{min(onsets.values()):,} to {max(onsets.values()):,}"
    opening = "Warmup requests needed:" if over else "Warmup ends at request"
    findings = [f"{opening} {ends}"] if onsets else []
    for kind, words in _WITHOUT_A_WARMUP.items():
        if names := [name for name, each in batches.items() if each.kind == kind]:
            findings.append(f"{words} {listing(names, MOST_NAMED)}")
    text = "; ".join(findings)
    return text[0].upper() + text[1:]


def _alt(name: str, batch: WarmupBatch, scale: Scale) -> str:
    if (found := batch.course) is None:
        return f"{name} is too short to tell."
    ends = found.curves[0].at(found.points.x[[0, -1]]) ** batch.metric.sign
    first, last = map(scale.spell, ends)
    if batch.steady is None:
        return f"{name} goes from {first} to {last} without settling."
    if not batch.onset:
        return f"{name} stays near {scale.spell(batch.steady)}."
    return f"{name} starts at {first} and settles at {scale.spell(batch.steady)}."
