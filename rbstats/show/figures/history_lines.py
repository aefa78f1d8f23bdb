"""``history``: each series with its levels, or the changes of a whole suite."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rbstats.analysis.history import api
from rbstats.analysis.history.result import HistoryResult, moves_in
from rbstats.analysis.history.series import Series, magnitude
from rbstats.analysis.inputs import Input, as_list
from rbstats.analysis.order import short
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, joined
from rbstats.phrases import excerpt, listing, option
from rbstats.show.figures import wording
from rbstats.show.figures.axis import (
    Scale,
    rounded,
)
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    result_to_draw,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import SMALL, Theme
from rbstats.show.figures.text import told_apart, width_of, wrapped
from rbstats.show.words.history import signed, span, tally

MOST_SERIES = 6  # Drawn one by one, unasked.
_MOST_NAMED_ROWS = 40
_MARKERS = {"worse": "^", "better": "v"}


def history(
    *inputs: Input | HistoryResult,
    over: str | None = None,
    repo: str | os.PathLike[str] | None = None,
    per: str | None = None,
    metric: str | None = None,
    series: str | Sequence[str] | None = None,
    overview: bool | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Each series with its levels, changes and blips, or an overview of a suite's changes.

    Args:
        inputs: A result of :func:`rbstats.history`, or that function's inputs.
        over, repo, per, metric: As for :func:`rbstats.history`.
        series: The names of those to draw. All are still analysed together.
        overview: Whether to draw a row of marks for each series, rather than a panel. By default,
            for more than six series that were not named.
        ax: An ``Axes`` to draw on.
        options: Those in ``help(rbstats.plot)``.

    Returns:
        The ``Axes``; the first, if there are several.

    Example:
        >>> import pandas as pd
        >>> times = [50, 51, 49, 50, 52, 50, 49, 51, 60, 61, 59, 60, 62, 60]
        >>> nights = pd.DataFrame({"build": range(1, 15), "time_ms": times})
        >>> rbstats.plot.history(rbstats.history(nights, over="build")).get_xlabel()
        'build'
    """
    own = {"over": over, "repo": repo, "per": per, "metric": metric}
    chart, result = result_to_draw(history, api.history, HistoryResult, inputs, options, own)
    chart.own |= {"series": series, "overview": overview}
    names = [each.name for each in result.series]
    if unknown := [name for name in as_list(series) if name not in names]:
        raise UsageError(
            f"{option('series')}: none is named {excerpt(unknown[0])}. "
            f"Choose from {listing(names, 12)}."
        )
    chosen = [result.series[name] for name in as_list(series)] or list(result.series)
    if overview or (overview is None and not series and len(chosen) > MOST_SERIES):
        return _overview(chart, ax, result, chosen)
    return _panels(chart, ax, result, {each.name: each for each in chosen})


def _colour(theme: Theme, verdict: str) -> str:
    return theme.palette[1 if verdict == "worse" else 0]


def _time_line(
    ax: Axes, chart: Chart, order: Sequence[str], inches: float, captions: Mapping[float, str]
) -> None:
    """The points' names along the bottom, and as many of the first captions as do not collide."""
    points, taken = len(order), dict[float, float]()
    for place, text in captions.items():
        half = (width_of(text, SMALL - 1) + 0.1) / inches * points / 2
        # Two that are close each step aside, so that both can be read.
        near = [other for other in list(captions)[:2] if 0 < abs(other - place) < 2 * half]
        aside = np.sign(place - near[0]) * half if near else 0
        middle = min(max(place + aside, half), points - half)
        if all(abs(middle - other) > half + reach for other, reach in taken.items()):
            taken[middle] = half
            ax.text(
                middle, 0.995, text, transform=ax.get_xaxis_transform(), ha="center", va="top",
                size=SMALL - 1, clip_on=True, bbox={"fc": chart.theme.paper, "lw": 0, "pad": 1},
            )  # fmt: skip
    names = {index: short(name) for index, name in enumerate(order)}
    most = int(inches / (min(width_of(max(names.values(), key=len)), 1.3) + 0.25))
    ax.xaxis.set_major_locator(MaxNLocator(max(most, 1), integer=True, min_n_ticks=1))
    ax.xaxis.set_major_formatter(lambda x, _: wrapped(names.get(round(x), ""), 1.3, lines=2))
    ax.set_xlim(-0.5 - points / 60, points - 0.5 + points / 60)
    ax.tick_params(axis="x", bottom=True)
    ax.grid(visible=False, axis="x")


def _panels(
    chart: Chart, ax: Axes | None, result: HistoryResult, chosen: Mapping[str, Series]
) -> Axes:
    runs = {n: [run for own in s.runs_at.values() for run in own] for n, s in chosen.items()}
    chart.split("series", {name: [Batch(name, tuple(own))] for name, own in runs.items()})
    chart.columns = 1 if len(chosen) <= MOST_SERIES else 2
    scales = {
        name: Scale.of(each.followed, [np.array(each.values)]) for name, each in chosen.items()
    }
    findings = {name: _in_brief(each) for name, each in chosen.items()}
    labels = {scale.label for scale in scales.values()}

    def paint(ax: Axes, panel: str) -> None:
        series, scale = chosen[panel], scales[panel]
        _paint_series(ax, chart, series, scale, result.order)
        if len(labels) > 1:
            arrow = "\u2193" if series.direction == "lower" else "\u2191"
            ax.set_ylabel(f"{scale.unit or series.metric} ({arrow} better)", size=SMALL)

    title = f"{len(chosen)} of {len(result.series):,} series, with their levels and changes"
    if len(chosen) == 1:
        title = ": ".join(*findings.items())
    layout = Layout(
        title=result.headline if len(chosen) == len(result.series) else title,
        xlabel=result.over,
        ylabel=next(iter(labels)) if len(labels) == 1 else "",
        key="A dot is a point's median, and the line its level. Orange is worse and blue better: "
        "a rule marks a change, a band a blip, a slope a drift, and a ring an unusual last point.",
        findings=findings,
        values="y",
        log=any(scale.range > 4 for scale in scales.values()),
        height=3.2 if len(chosen) == 1 else 2.1,
        shared="x",
        by_panel=False,
    )
    return draw(chart, ax, layout, paint)


def _paint_series(
    ax: Axes, chart: Chart, series: Series, scale: Scale, order: Sequence[str]
) -> None:
    places = {name: index for index, name in enumerate(order)}
    theme, values = chart.theme, scale(np.array(series.values))
    known = np.flatnonzero(~np.isnan(values))
    size = 4.5 if len(known) <= 60 else 3 if len(known) <= 250 else 2
    ax.plot(known, values[known], "o", ms=size, mew=0, color=theme.muted, label="points")
    levels = rounded(scale(np.array(series.levels)))
    starts = known.searchsorted([places[change.at] for change in series.changes])
    for own in np.split(known, starts):
        ax.plot(own, levels[own], color=theme.ink, lw=1.4, label="level")
    ranked = sorted(series.changes, key=lambda change: -magnitude(change.ratio))
    for change in ranked:
        colour = _colour(theme, change.verdict)
        width = 1.6 if magnitude(change.ratio) >= magnitude(ranked[0].ratio) / 5 else 0.5
        ax.axvline(places[change.at] - 0.5, color=colour, lw=width, zorder=1, label="change")
    for blip in series.blips:
        edges = places[blip.from_] - 0.5, places[blip.to] + 0.5
        ax.axvspan(*edges, color=_colour(theme, blip.verdict), alpha=0.2, lw=0, label="blip")
    for drift in series.drifts:
        own = known[(known >= places[drift.from_]) & (known <= places[drift.to])]
        ax.plot(own, levels[own], color=_colour(theme, drift.verdict), lw=2.2, label="drift")
    if series.newest and series.newest.verdict in _MARKERS:
        ring = _colour(theme, series.newest.verdict)
        ax.plot(known[-1], values[known[-1]], "o", ms=9, mfc="none", mec=ring, label="newest")
    captions = {places[change.at] - 0.5: signed(change.ratio) for change in ranked}
    _time_line(ax, chart, order, chart.panel_width - 1, captions)
    ax.margins(y=0.2)


def _in_brief(series: Series) -> str:
    if series.noise is None:
        return "too few points to tell"
    found = [(c.ratio, f"{signed(c.ratio)} at {short(c.at)}") for c in series.changes]
    found += [(d.ratio, f"{signed(d.ratio)} over {span(d.from_, d.to)}") for d in series.drifts]
    said = []
    if (last := series.newest) and last.verdict == "worse":
        said.append(f"{signed(last.ratio)} at the last point")
    if found:
        largest = max(found, key=lambda each: magnitude(each[0]))[1]
        said.append(largest + (f", and {len(found) - 1} smaller" if len(found) > 1 else ""))
    return "; ".join(said) or "no lasting change"


def _overview(
    chart: Chart, ax: Axes | None, result: HistoryResult, chosen: Sequence[Series]
) -> Axes:
    """A row of marks for each series, under bars that count the marks at each point."""
    chart.panels = {WHOLE: [joined("all", chart.batches)]}
    theme, places = chart.theme, {name: index for index, name in enumerate(result.order)}
    rows, are_named = len(chosen), len(chosen) <= _MOST_NAMED_ROWS
    labels = told_apart([x.name for x in chosen if are_named], chart.width * 0.41, SMALL - 1)
    room = chart.width - 0.4 - max((width_of(each, SMALL - 1) for each in labels), default=0.3)
    inches, weight = (max(1.0, 0.19 * rows), 1.0) if are_named else (4.5, 0.4)
    inch, moves = rows / inches, moves_in(chosen)  # An inch, in rows.

    def paint(ax: Axes, _: str) -> None:
        unit = 0.7 * inch / max([3, *(len(move.worse) + len(move.better) for move in moves)])
        at, base = [places[move.at] for move in moves], np.full(len(moves), -1.0)
        for verdict, marker in _MARKERS.items():
            marks = [
                (places[change.at], row, min(magnitude(change.ratio), 0.5))
                for row, each in enumerate(chosen)
                for change in each.changes
                if change.verdict == verdict
            ]
            (x, y, sizes), colour = np.reshape(marks, (-1, 3)).T, _colour(theme, verdict)
            areas = np.round(weight * (8 + 130 * np.sqrt(sizes)), 1)
            ax.scatter(x, y, areas, colour, marker=marker, lw=0, zorder=3, label=verdict)
            heights = -unit * np.array([len(getattr(move, verdict)) for move in moves])
            ax.bar(at, heights, max(0.6, len(places) / 200), base, color=colour, lw=0)
            base = base + heights
        for row, each in enumerate(chosen):
            if each.newest and each.newest.verdict in _MARKERS:
                colour, place = _colour(theme, each.newest.verdict), places[each.newest.at]
                ax.plot(place, row, "o", ms=8, mfc="none", mec=colour, mew=1.8, label="newest")
            for drift in each.drifts:
                ends, colour = (
                    [places[drift.from_], places[drift.to]],
                    _colour(theme, drift.verdict),
                )
                ax.plot(ends, [row, row], color=colour, lw=2 * weight, alpha=0.45, label="drift")
        captions: dict[float, str] = {
            places[move.at]: f"{wrapped(short(move.at), 1.3)}\n{tally(move)}"
            for move in moves[:6]
            if len(move.changes) > 1
        }
        _time_line(ax, chart, result.order, room, captions)
        ax.axhline(-1, color=theme.muted, lw=0.8)
        ax.set_yticks(range(len(labels)), labels, size=SMALL - 1)
        ax.set_ylim(rows - 0.3, -1 - 1.1 * inch)

    counts = (f"{short(x.at)}: {len(x.worse)} worse, {len(x.better)} better" for x in moves[:3])
    layout = Layout(
        title=result.headline,
        xlabel=result.over,
        ylabel="" if are_named else f"{rows:,} series, by name from the top",
        key="Each row is a series. An orange triangle is a change for the worse, and a "
        "blue one for the better; the larger, the greater. A line is a drift, and a ring an "
        "unusual last point. Bars count changes.",
        alt=wording.as_alt(counts),
        height=inches + 1.8,
    )
    return draw(chart, ax, layout, paint)
