"""``warmup``: the typical timing along a run, its fitted curve and its onset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis import warmup as api
from rbstats.analysis.inputs import Input
from rbstats.analysis.warmup import WarmupBatch, WarmupResult
from rbstats.errors import UsageError
from rbstats.phrases import listing
from rbstats.show.figures.axis import Scale, rounded
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.group_panels import group_panels
from rbstats.show.figures.inputs import results_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import SMALL, Pen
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
    first = next(iter(results.values()))
    chart, panels = group_panels(chart, {p: r.batches for p, r in results.items()}, first.per)
    every = [batch for batches in panels.values() for batch in batches.values()]
    if not (fitted := [(each, each.course) for each in every if each.course]):
        raise UsageError(first.notes[0].message)
    values = (np.exp(found.points.y) ** each.metric.sign for each, found in fitted)
    scale = Scale.of(every[0].metric, values)
    linear_until = _linear_until([found for _, found in fitted], whole_runs=bool(first.over))

    def paint(ax: Axes, panel: str) -> None:
        if linear_until:
            ax.set_xscale("symlog", linthresh=linear_until, linscale=0.4)
        for name, batch in panels[panel].items():
            _paint_curve(ax, chart.pens[name], name, batch, scale, dot=6 if first.over else 3.5)
        _paint_onsets(ax, chart, panels[panel])

    def finish(ax: Axes, panel: str) -> None:
        if rows := sum(map(_has_interval, panels[panel].values())):
            _make_room_below(ax, chart, min(rows * _ROW + 0.03, 0.4))
        if linear_until:
            end = max(found.length for _, found in fitted)
            ax.set_xticks(_log_ticks(linear_until, end, chart.panel_width))
            ax.set_xlim(-0.3 * linear_until, end * 1.2)

    findings = {panel: _in_brief(batches, first.over) for panel, batches in panels.items()}
    key = f"Dots are {'runs' if first.over else 'stretches of requests'}; the line is the fit."
    if any(each.onset for each in every):
        whisker = "; the bracket below is its 95% interval" * any(map(_has_interval, every))
        key += f" Dashes mark the onset{whisker}."
    layout = Layout(
        title=findings.get(WHOLE, "Warmup"),
        xlabel=(first.over or "requests since the start") + " (log scale)" * bool(linear_until),
        ylabel=scale.label,
        key=key,
        alt=" ".join(_alt(name, each, scale) for name, each in panels.get(WHOLE, {}).items()),
        findings=findings,
        legend="line",
        names=list({name: None for own in panels.values() for name in own if own[name].fit}),
        values="y",
        log=scale.range > 8,
        share_x=False,
        share_y=False,
    )
    return draw(chart, ax, layout, paint, finish)


def _linear_until(fits: Sequence[Warmup], *, whole_runs: bool) -> float | None:
    """Where a logarithmic axis begins, as it must also show 0. None if none is needed."""
    end = max(each.length for each in fits)
    if not any(each.onset and _is_half_over(each, end * _SQUEEZED) for each in fits):
        return None
    first = min(each.points.x[each.points.x > 0].min() for each in fits) if whole_runs else 1
    return float(10 ** np.floor(np.log10(first)))


def _is_half_over(found: Warmup, request: float) -> bool:
    first, then, last = found.curves[0].at(np.array([0, request, found.length - 1]))
    return bool(abs(then - last) < abs(first - last) / 2)


def _log_ticks(start: float, end: int, inches: float) -> list[float]:
    powers = [start * 10**power for power in range(int(np.log10(end / start) + 1e-9) + 1)]
    steps = (1, 3) if 2 * len(powers) < 1.5 * inches else (1,)
    return [0, *(power * step for power in powers for step in steps if power * step <= end)]


def _paint_curve(
    ax: Axes, pen: Pen, name: str, batch: WarmupBatch, scale: Scale, *, dot: float
) -> None:
    if (found := batch.course) is None:
        return
    points, end = found.points, found.length - 1
    seen = rounded(scale(np.exp(points.y) ** batch.metric.sign))
    ax.plot(points.x, seen, ls="", marker=pen.marker, ms=dot, mew=0, color=pen.color, alpha=0.6)
    # Dense enough for either kind of axis, and on both sides of each step.
    start, steps = points.x[0], np.array(found.curves[0].parameters.get("breaks", []))
    early = rounded(np.geomspace(start + 1, end + 1, 200) - 1).clip(start, end)
    x = np.unique(np.concatenate([np.linspace(start, end, 300), early, steps, steps - 0.01]))
    curve = rounded(scale(found.curves[0].at(x) ** batch.metric.sign))
    ax.plot(x, curve, color=pen.color, ls=pen.dashes, label=name)


def _has_interval(batch: WarmupBatch) -> bool:
    return bool(batch.onset and batch.onset_high)


def _paint_onsets(ax: Axes, chart: Chart, batches: Mapping[str, WarmupBatch]) -> None:
    """Each interval is a thin, labelled bracket below the data, so that it is no series."""
    bracketed = [name for name, batch in batches.items() if _has_interval(batch)]
    row, below = min(_ROW, 0.37 / max(len(bracketed), 1)), ax.get_xaxis_transform()
    for name, batch in batches.items():
        if not batch.onset:
            continue
        color = chart.pens[name].color
        if (low := batch.onset_low) is not None and (high := batch.onset_high):
            y = 0.03 + row * bracketed.index(name)
            ax.plot([low, high], [y, y], color=color, lw=0.9, marker="|", ms=7, transform=below)
            if row == _ROW and chart.panel_width > 3:
                ax.annotate(
                    f"{batch.onset:,} ({low:,} to {high:,})", (batch.onset, y), (4, 3),
                    below, "offset points", fontsize=SMALL - 1, color=chart.theme.ink,
                )  # fmt: skip
        ax.axvline(batch.onset, color=color, lw=1.2, ls=(0, (4, 3)))


def _make_room_below(ax: Axes, chart: Chart, share: float) -> None:
    """Lower the y axis, with no new ticks, so that this share of it is free of data."""
    if chart.options.get("ylim"):
        return
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    more = share / (1 - share)
    is_log = ax.get_yscale() == "log"
    ax.set_ylim(low * (low / high) ** more if is_log else low - (high - low) * more, high)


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
