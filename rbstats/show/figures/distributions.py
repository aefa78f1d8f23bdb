"""``percentiles``, ``cdf`` and ``tail``: how long requests take, with all runs pooled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.distributions import Of, Quantity, supported
from rbstats.analysis.inputs import Input, baseline_first, check_percentiles
from rbstats.analysis.result import Result
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.batch import Batch
from rbstats.model.distribution import Distribution
from rbstats.model.metrics import percentile_name
from rbstats.model.units import Floats
from rbstats.phrases import listing
from rbstats.show.figures import wording
from rbstats.show.figures.axis import (
    Scale,
    from_zero,
)
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    batches_to_draw,
    given_result,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import SMALL

_BARS = (10, 50, 90, 99)
_GROUP_WIDTH = 0.84
# Inches. A bar this wide has room for its change written level, or at least upright.
_LEVEL_LABEL, _UPRIGHT_LABEL = 0.5, 0.1
_STEPS_UP_TO = 300
_BAND_LEVELS = (0.5, 1, *range(2, 99, 2), 99, 99.5)
_WIDE = 20  # Values that span this factor get a log scale.
_MOST_WITH_BANDS = 6  # More would muddy one another, so theirs are faint.
_NOUNS = {"requests": "requests", "thread-totals": "load threads", "runs": "runs"}


class _Timings:
    """A chart's distributions, on a scale that suits them at the percentiles ``span``."""

    def __init__(self, chart: Chart, span: Sequence[float], *, curves: bool) -> None:
        self._chart, self._curves = chart, curves
        self.quantity = Quantity.chosen(chart.own["of"], chart.own["metric"], chart.batches)
        self.batches = [batch for panel in chart.panels for batch in chart.usable(panel)]
        self.pooled = {batch: self.quantity.pooled(batch) for batch in self.batches if curves}
        self.values = {batch: self._at(batch, span) for batch in self.batches}
        self.scale = Scale.of(self.quantity.metric, self.values.values())

    def _at(self, batch: Batch, levels: Sequence[float]) -> Floats:
        if self._curves:
            return supported(self.pooled[batch], levels)
        return self.quantity.percentiles(batch, levels)

    def spread(self, batch: Batch, levels: Sequence[float]) -> Floats:
        return self.scale(np.array(self.quantity.spread(batch, levels)))

    def band(
        self, fill: Callable[..., object], batch: Batch, at: ArrayLike, levels: Sequence[float]
    ) -> None:
        """Shade how the runs vary at these percentiles, which lie ``at`` on their axis."""
        if not np.isnan(ends := self.spread(batch, levels)).all():
            alpha = 0.18 if len(self._chart.batches) <= _MOST_WITH_BANDS else 0.05
            fill(at, *ends, fc=self._chart.pens[batch.name].color, alpha=alpha, lw=0)

    def layout(self, level: float, spoken: Sequence[float], key: str = "", **rest: Any) -> Layout:
        """The title gives the percentile ``level``, and the alt text those that are ``spoken``."""
        titled: dict[str, float] = {}
        sentences = []
        for panel in self._chart.panels:
            for batch in self._chart.usable(panel):
                values = dict(zip(spoken, self._at(batch, spoken), strict=True))
                titled |= {batch.name: values[level]} if panel == WHOLE else {}
                known = (each for each in spoken if np.isfinite(values[each]))
                if words := [f"{percentile_name(p)} {self.scale.spell(values[p])}" for p in known]:
                    sentences.append(f"{wording.in_panel(batch.name, panel)} has {listing(words)}")
        what = "Median" if level == 50 else percentile_name(level)
        what = what if titled else "The spread of" if self._curves else "Percentiles of"
        if self.quantity.of != "runs" and any(len(batch.kept) > 1 for batch in self.batches):
            pooled, spread = ("Lines", "bands") if self._curves else ("Bars", "lines")
            key = f"{pooled} pool all runs; {spread} hold the middle 80% of runs.{key}"
        title = wording.values_title(f"{what} {self.quantity.metric.name}", titled, self.scale)
        rest |= {"legend": "line", "log": self.scale.range > _WIDE} if self._curves else {}
        return Layout(title=title, key=key.strip(), alt=wording.as_alt(sentences), **rest)


def percentiles(
    *inputs: Input | Result,
    of: Of | None = None,
    metric: str | None = None,
    percentiles: Sequence[float] | None = None,
    baseline: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw a group of bars for each percentile, marked with the change from the baseline.

    Args:
        inputs: Batches, anything that :func:`rbstats.load` takes, or a result, for its runs.
        of: ``"requests"``, ``"thread-totals"`` (each load thread's total time) or ``"runs"``.
        metric: With ``of="runs"``, which number of each run.
        percentiles: Those to draw; by default 10, 50, 90 and 99.
        baseline: The batch that the changes are from; by default the first.
        per: A label for each of whose values to draw a panel.
        ax: An ``Axes`` to draw on, in place of a new figure.
        options: ``title``, ``theme`` and the others that ``help(rbstats.plot)`` lists.

    Returns:
        The ``Axes``; the first, if there are panels. Pass it to :func:`rbstats.plot.save`.

    Example:
        >>> runs = {"main": [1.0, 1.2, 1.1, 1.3], "pr": [1.4, 1.6, 1.5, 1.7]}
        >>> ax = rbstats.plot.percentiles(runs, percentiles=[50], unit="s")
        >>> [mark.get_text() for mark in ax.texts]
        ['+34.8%']
    """
    own = {"of": of, "metric": metric, "percentiles": percentiles, "baseline": baseline, "per": per}
    chart = batches_to_draw("percentiles", inputs, options, own)
    asked = check_percentiles(_BARS if percentiles is None else percentiles)
    if baseline is None and isinstance(result := given_result(inputs), CompareResult):
        baseline = result.comparisons[0].baseline
    names = [batch.name for batch in baseline_first(chart.batches, baseline) if batch.kept]
    timings, theme = _Timings(chart, asked, curves=False), chart.theme
    missing = np.isnan(list(timings.values.values()))
    shown = ~missing.all(axis=0) | missing.all()
    levels, width = [asked[at] for at in np.flatnonzero(shown)], _GROUP_WIDTH / len(names)
    inches = (chart.panel_width - 0.7) / len(levels) * width  # Of one bar.
    is_marked, is_upright = len(names) > 1 and inches >= _UPRIGHT_LABEL, inches <= _LEVEL_LABEL
    points = min(1.2, inches * 6)
    halo = [withStroke(linewidth=2 * points, foreground=theme.paper, alpha=0.7)]

    def paint(ax: Axes, panel: str) -> None:
        tops = {b.name: timings.scale(timings.values[b][shown]) for b in chart.usable(panel)}
        ranges = {b.name: timings.spread(b, levels) for b in chart.usable(panel)}
        ends = {name: np.fmax(tops[name], ranges[name][1]) for name in tops}
        for name, top in tops.items():
            pen, known = chart.pens[name], ~np.isnan(top)
            x = np.arange(len(levels)) + (names.index(name) + 0.5) * width - _GROUP_WIDTH / 2
            look: dict[str, Any] = {"color": pen.color, "hatch": pen.hatch, "ec": theme.paper}
            ax.bar(x[known], top[known], width, label=name, lw=0.6, **look)
            ax.vlines(x, *ranges[name], color=theme.ink, lw=points, path_effects=halo)
            if is_marked and name != names[0] and (base := tops.get(names[0])) is not None:
                y = np.fmax.reduce(list(ends.values())) if is_upright else ends[name]
                for at in np.flatnonzero(known & (base > 0)):
                    ax.annotate(
                        numbers.change(top[at] / base[at]), (x[at], y[at]), (0, 3),
                        textcoords="offset points", ha="center", va="bottom",
                        size=min(SMALL, inches * 68), rotation=90 * is_upright,
                    )  # fmt: skip
        ax.margins(y=0.2 if is_upright else 0.08)
        ax.set_xticks(range(len(levels)), list(map(percentile_name, levels)))
        ax.grid(visible=False, axis="x")

    key = f" Changes are from {names[0]}." * is_marked
    key += " Percentiles that the data cannot support are left out." * bool(missing.any())
    axes = {"xlabel": "percentile", "ylabel": timings.scale.label, "legend": "bar", "names": names}
    return draw(
        chart, ax, timings.layout(50 if 50 in levels else levels[0], levels, key, **axes), paint
    )


def cdf(
    *inputs: Input | Result,
    of: Of | None = None,
    metric: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw the share of timings at or below each time. A curve further left is faster.

    A band around each curve shows how much it varies from run to run.

    Args:
        inputs: Batches, anything that :func:`rbstats.load` takes, or a result, for its runs.
        of: ``"requests"``, ``"thread-totals"`` (each load thread's total time) or ``"runs"``.
        metric: With ``of="runs"``, which number of each run.
        per: A label for each of whose values to draw a panel.
        ax: An ``Axes`` to draw on, in place of a new figure.
        options: ``title``, ``theme`` and the others that ``help(rbstats.plot)`` lists.

    Returns:
        The ``Axes``; the first, if there are panels. Pass it to :func:`rbstats.plot.save`.

    Example:
        >>> runs = {"main": [1.0, 1.2, 1.1, 1.3], "pr": [1.4, 1.6, 1.5, 1.7]}
        >>> rbstats.plot.cdf(runs, unit="s").get_xlabel()
        'time (s), lower is better'
    """
    chart = batches_to_draw("cdf", inputs, options, {"of": of, "metric": metric, "per": per})
    timings = _Timings(chart, [0, 50, 100], curves=True)

    def paint(ax: Axes, panel: str) -> None:
        for batch in chart.usable(panel):
            values, shares, style = _cumulative(timings.pooled[batch])
            chart.pens[batch.name].line(
                ax, timings.scale(values), shares, ds=style, label=batch.name
            )
            timings.band(ax.fill_betweenx, batch, _BAND_LEVELS, _BAND_LEVELS)
        ax.set_ylim(-1, 101)
        ax.yaxis.set_major_formatter("{x:g}%")

    share = f"share of {_NOUNS[timings.quantity.of]} at or below"
    layout = timings.layout(50, [10, 50, 90], xlabel=timings.scale.label, ylabel=share, values="x")
    return draw(chart, ax, layout, paint)


def _cumulative(timings: Distribution) -> tuple[Floats, Floats, str]:
    """Every step of a small sample. A large one is thinned, less and less towards its ends."""
    if len(values := np.unique(timings.values)) <= _STEPS_UP_TO:
        shares = 100 * timings.share_up_to(values)
        return np.r_[values[0], values], np.r_[0, shares], "steps-post"
    outer = np.unique(np.geomspace(1, timings.size / 20, 80).round()) / (timings.size - 1) * 100
    levels = np.unique(np.r_[np.linspace(0, 100, 301), outer, 100 - outer])
    return timings.percentiles(levels), levels, "default"


def tail(
    *inputs: Input | Result,
    of: Of | None = None,
    metric: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw the slowest timings: the 90th, 99th and 99.9th percentiles, as far as the data goes.

    Args:
        inputs: Batches, anything that :func:`rbstats.load` takes, or a result, for its runs.
        of: ``"requests"``, ``"thread-totals"`` (each load thread's total time) or ``"runs"``.
        metric: With ``of="runs"``, which number of each run.
        per: A label for each of whose values to draw a panel.
        ax: An ``Axes`` to draw on, in place of a new figure.
        options: ``title``, ``theme`` and the others that ``help(rbstats.plot)`` lists.

    Returns:
        The ``Axes``; the first, if there are panels. Pass it to :func:`rbstats.plot.save`.

    Example:
        >>> ax = rbstats.plot.tail({"main": list(range(1, 1001))}, unit="ms")
        >>> [label.get_text() for label in ax.get_xticklabels()]
        ['50%', '90%', '99%', '99.9%']
    """
    chart = batches_to_draw("tail", inputs, options, {"of": of, "metric": metric, "per": per})
    timings = _Timings(chart, [50, 90, 100], curves=True)
    sizes = [each.size for each in timings.pooled.values()]
    if min(sizes) < 10:
        raise UsageError(
            f"a tail needs at least 10 timings in each batch, and one has {min(sizes)}. Record "
            "more, or draw the cdf."
        )
    ticks = [np.log10(2), *range(1, int(np.log10(max(sizes)) + 1e-9) + 1)]
    ticks = ticks[1::2] if len(ticks) > chart.panel_width * 1.4 else ticks

    def paint(ax: Axes, panel: str) -> None:
        for batch in chart.usable(panel):
            end = np.log10(timings.pooled[batch].size)
            nines = np.r_[np.log10(2), np.arange(0.35, end, 0.025).round(3), end]
            levels = (100 - 100 / 10**nines).tolist()
            values = timings.scale(timings.pooled[batch].percentiles(levels))
            chart.pens[batch.name].line(ax, nines, values, label=batch.name)
            timings.band(ax.fill_between, batch, nines, levels)
        ax.set_xticks(ticks, [f"{100 - 100 / 10**n:.12g}%" for n in ticks])

    level, label = 99 if min(sizes) >= 100 else 90, timings.scale.label
    layout = timings.layout(
        level, [50, 90, 99, 99.9], xlabel="percentile", ylabel=label, values="y"
    )
    return draw(chart, ax, layout, paint, from_zero)
