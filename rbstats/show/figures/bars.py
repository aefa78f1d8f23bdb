"""``percentiles``: grouped bars, as Rails Ruby Bench's posts drew them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.distributions import Of, Quantity
from rbstats.analysis.inputs import Input, baseline_first
from rbstats.analysis.options import check_percentiles
from rbstats.analysis.result import Result
from rbstats.model import numbers
from rbstats.model.metrics import percentile_name
from rbstats.model.units import Floats
from rbstats.show.figures.axis import Scale
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import batches_to_draw, given_result
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import SMALL
from rbstats.show.figures.wording import percentiles_in_words, values_title

_LEVELS = (10, 50, 90, 99)
_GROUP_WIDTH = 0.84
# A bar this wide has room for its change written level, or at least upright.
_LEVEL_LABEL_INCHES, _LEAST_LABEL_INCHES = 0.5, 0.1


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
    asked = check_percentiles(_LEVELS if percentiles is None else percentiles)
    if baseline is None and isinstance(result := given_result(inputs), CompareResult):
        baseline = result.comparisons[0].baseline
    names = [batch.name for batch in baseline_first(chart.batches, baseline) if batch.kept]
    bars = _Bars(chart, Quantity.chosen(of, metric, chart.batches), names, asked)
    return draw(chart, ax, bars.layout(), bars.paint, bars.ticks)


class _Bars:
    """A group for each percentile that some batch supports. The first name is the baseline."""

    def __init__(
        self, chart: Chart, quantity: Quantity, names: Sequence[str], asked: Sequence[float]
    ) -> None:
        self._chart, self._quantity, self._names = chart, quantity, names
        found = {
            panel: {batch: quantity.percentiles(batch, asked) for batch in chart.usable(panel)}
            for panel in chart.panels
        }
        every = np.array([values for each in found.values() for values in each.values()])
        missing = np.isnan(every)
        shown = ~missing.all(axis=0) | missing.all()
        self._some_left_out = bool(missing.any())
        self._levels = list(compress(asked, shown))
        self._values = {
            panel: {batch: values[shown] for batch, values in each.items()}
            for panel, each in found.items()
        }
        self._scale = Scale.of(quantity.metric, every)
        self._width = _GROUP_WIDTH / len(names)
        self._inches = (chart.panel_width - 0.7) / len(self._levels) * self._width  # Of one bar.

    def paint(self, ax: Axes, panel: str) -> None:
        if not (found := self._values[panel]):
            return
        scale, baseline, roomy = self._scale, self._names[0], self._inches > _LEVEL_LABEL_INCHES
        heights = {batch.name: scale(values) for batch, values in found.items()}
        spreads = {b.name: list(map(scale, self._quantity.spread(b, self._levels))) for b in found}
        tallest = np.fmax.reduce([*heights.values(), *(high for _, high in spreads.values())])
        for name, tops in heights.items():
            low, high = spreads[name]
            x = self._bars(ax, name, tops, low, high)
            if name != baseline and baseline in heights and self._inches >= _LEAST_LABEL_INCHES:
                ends = high if roomy else tallest  # Upright labels share one line.
                for at, top, base, end in zip(x, tops, heights[baseline], ends, strict=True):
                    if base > 0 and np.isfinite(top):
                        _mark(ax, numbers.change(top / base), at, np.fmax(top, end), self._inches)
        ax.margins(y=0.08 if roomy else 0.2)

    def _bars(self, ax: Axes, name: str, tops: Floats, low: Floats, high: Floats) -> Floats:
        """Draw one batch's bars and ranges, and say where they stand."""
        pen, theme = self._chart.pens[name], self._chart.theme
        offset = (self._names.index(name) + 0.5) * self._width
        x = np.arange(len(tops), dtype=np.float64) + offset - _GROUP_WIDTH / 2
        known = ~np.isnan(tops)
        ax.bar(
            x[known], tops[known], self._width, label=name,
            color=pen.color, hatch=pen.hatch, ec=theme.paper, lw=0.6,
        )  # fmt: skip
        points = min(1.2, self._inches * 6)
        halo = [withStroke(linewidth=2 * points, foreground=theme.paper, alpha=0.7)]
        ax.vlines(x, low, high, color=theme.ink, lw=points, path_effects=halo)
        return x

    def ticks(self, ax: Axes, _: str) -> None:
        ax.set_xticks(range(len(self._levels)), list(map(percentile_name, self._levels)))
        ax.grid(visible=False, axis="x")

    def layout(self) -> Layout:
        keys = []
        if self._quantity.of != "runs" and any(len(b.kept) > 1 for b in self._chart.batches):
            keys.append("Bars describe all runs together; lines hold the middle 80% of runs.")
        if len(self._names) > 1 and self._inches >= _LEAST_LABEL_INCHES:
            keys.append(f"Changes are from {self._names[0]}.")
        if self._some_left_out:
            keys.append("Percentiles that the data cannot support are left out.")
        values = {
            panel: {batch.name: each for batch, each in found.items()}
            for panel, found in self._values.items()
        }
        return Layout(
            title=self._title(),
            xlabel="percentile",
            ylabel=self._scale.label,
            key=" ".join(keys),
            alt=percentiles_in_words(values, self._levels, self._scale),
            legend="bar",
            names=self._names,
        )

    def _title(self) -> str:
        noun = self._quantity.metric.name
        if not (found := self._values.get(WHOLE)):
            return f"Percentiles of {noun}"
        at = self._levels.index(50) if 50 in self._levels else 0
        level = "Median" if self._levels[at] == 50 else percentile_name(self._levels[at])
        values = {batch.name: float(each[at]) for batch, each in found.items()}
        return values_title(f"{level} {noun}", values, self._scale)


def _mark(ax: Axes, text: str, x: float, y: float, inches: float) -> None:
    ax.annotate(
        text, (x, y), (0, 3), textcoords="offset points", ha="center", va="bottom",
        size=min(SMALL, inches * 68), rotation=0 if inches > _LEVEL_LABEL_INCHES else 90,
    )  # fmt: skip
