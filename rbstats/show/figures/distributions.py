"""``cdf`` and ``tail``: one curve for each variant."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from rbstats.analysis.distributions import Of, Quantity, supported
from rbstats.analysis.inputs import Input
from rbstats.analysis.result import Result
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.distribution import Distribution
from rbstats.model.units import Floats
from rbstats.show.figures.axis import Scale, from_zero, percent_ticks
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import batches_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.figures.wording import percentiles_in_words, values_title

_STEPS_UP_TO = 300
_BAND_LEVELS = (0.5, 1, *range(2, 99, 2), 99, 99.5)
_WIDE = 20  # Values that span this factor get a log scale.
_MOST_WITH_BANDS = 6  # More would muddy one another, so theirs are faint.
_NOUNS = {"requests": "requests", "thread-totals": "load threads", "runs": "runs"}


class _Curves:
    """Each panel's pooled distributions, on a scale that suits them at the percentiles ``span``."""

    def __init__(self, chart: Chart, span: Sequence[float]) -> None:
        self._chart = chart
        self.quantity = Quantity.chosen(chart.own["of"], chart.own["metric"], chart.batches)
        self.pooled = {
            panel: {batch: self.quantity.pooled(batch) for batch in chart.usable(panel)}
            for panel in chart.panels
        }
        self.every = [each for found in self.pooled.values() for each in found.values()]
        self.scale = Scale.of(self.quantity.metric, (each.percentiles(span) for each in self.every))

    def band(
        self, fill: Callable[..., object], batch: Batch, at: ArrayLike, levels: Sequence[float]
    ) -> None:
        """Shade how the runs vary at these percentiles, which lie ``at`` on their axis."""
        low, high = map(self.scale, self.quantity.spread(batch, levels))
        if not np.isnan(low).all():
            alpha = 0.18 if len(self._chart.batches) <= _MOST_WITH_BANDS else 0.05
            fill(at, low, high, fc=self._chart.pens[batch.name].color, alpha=alpha, lw=0)

    def layout(self, level: float, spoken: Sequence[float], **axes: Any) -> Layout:
        """The title gives the percentile ``level``, and the alt text those that are ``spoken``."""
        name, whole = self.quantity.metric.name, self.pooled.get(WHOLE, {})
        titled = {batch.name: float(each.percentiles([level])[0]) for batch, each in whole.items()}
        what = "The spread of" if not titled else "Median" if level == 50 else f"p{level}"
        values = {
            panel: {batch.name: supported(each, spoken) for batch, each in found.items()}
            for panel, found in self.pooled.items()
        }
        several = any(len(batch.kept) > 1 for found in self.pooled.values() for batch in found)
        is_banded = several and self.quantity.of != "runs"
        return Layout(
            title=values_title(f"{what} {name}", titled, self.scale),
            key="Lines pool all runs; bands hold the middle 80% of runs." if is_banded else "",
            alt=percentiles_in_words(values, spoken, self.scale),
            legend="line",
            log=self.scale.range > _WIDE,
            **axes,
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
    curves = _Curves(chart, span=[0, 50, 100])

    def paint(ax: Axes, panel: str) -> None:
        for batch, pooled in curves.pooled[panel].items():
            pen, (values, shares, style) = chart.pens[batch.name], _cumulative(pooled)
            x = curves.scale(values)
            ax.plot(x, shares, color=pen.color, ls=pen.dashes, ds=style, label=batch.name)
            curves.band(ax.fill_betweenx, batch, _BAND_LEVELS, _BAND_LEVELS)
        ax.set_ylim(-1, 101)

    share = f"share of {_NOUNS[curves.quantity.of]} at or below"
    layout = curves.layout(50, [10, 50, 90], xlabel=curves.scale.label, ylabel=share, values="x")
    return draw(chart, ax, layout, paint, lambda ax, _: percent_ticks(ax, "y", signed=False))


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
    curves = _Curves(chart, span=[50, 90, 100])
    if (fewest := min(each.size for each in curves.every)) < 10:
        raise UsageError(
            f"a tail needs at least 10 timings in each batch, and one has {fewest}. Record more, "
            "or draw the cdf."
        )
    furthest = float(np.log10(max(each.size for each in curves.every)))

    def paint(ax: Axes, panel: str) -> None:
        for batch, pooled in curves.pooled[panel].items():
            pen, end = chart.pens[batch.name], np.log10(pooled.size)
            nines = np.r_[np.log10(2), np.arange(0.35, end, 0.025).round(3), end]
            levels = (100 - 100 / 10**nines).tolist()
            values = curves.scale(pooled.percentiles(levels))
            ax.plot(nines, values, color=pen.color, ls=pen.dashes, label=batch.name)
            curves.band(ax.fill_between, batch, nines, levels)

    def ticks(ax: Axes, _: str) -> None:
        nines = [np.log10(2), *range(1, int(furthest + 1e-9) + 1)]
        nines = nines[1::2] if len(nines) > chart.panel_width * 1.4 else nines
        ax.set_xticks(nines, [f"{100 - 100 / 10**n:.12g}%" for n in nines])
        from_zero(ax)

    level, label = 99 if fewest >= 100 else 90, curves.scale.label
    layout = curves.layout(level, [50, 90, 99, 99.9], xlabel="percentile", ylabel=label, values="y")
    return draw(chart, ax, layout, paint, ticks)
