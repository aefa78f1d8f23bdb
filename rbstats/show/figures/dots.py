"""``runs`` and ``drift``: every run as a dot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from rbstats.analysis import quality
from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.change import DECIDED
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.inputs import Input
from rbstats.analysis.metrics import find_metric
from rbstats.analysis.options import ALPHA, MARGIN, Criteria
from rbstats.analysis.result import Result
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, kept_runs
from rbstats.model.labels import as_number
from rbstats.model.metrics import Metric
from rbstats.model.run import Run
from rbstats.model.units import Floats
from rbstats.read.screening import require_runs
from rbstats.show.figures.axis import Scale, clock_unit, mark_row, name_rows, rows_height, scattered
from rbstats.show.figures.chart import WHOLE, Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    batches_to_draw,
    chart_of,
    given_result,
    panel_of,
    result_to_draw,
    runs_to_draw,
    with_groups_of,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import Pen
from rbstats.show.figures.wording import (
    as_alt,
    change_and_verdict,
    comparison_in_words,
    in_panel,
    values_title,
    verdict_title,
)
from rbstats.stats import diagnostics

_MOST_JOINED = 60  # The lines of more pairs would hide their dots.
_SINCE = "since the first run"


def _scale(chart: Chart, metric: str | Metric | None) -> Scale:
    """From the runs as the panels have them: one endpoint's part of a run has no throughput."""
    shown = [batch for batches in chart.panels.values() for batch in batches]
    measured = kept_runs(shown) or [run for run in all_runs(shown) if run.metrics]
    if not measured:
        require_runs(chart.batches)
    found = metric if isinstance(metric, Metric) else find_metric(metric, measured)
    if np.isnan(values := _values(measured, found.name)).all():
        raise UsageError(f"the runs are too short for {found.name}. Choose another metric.")
    return Scale.of(found, [values])


def _values(runs: Sequence[Run], metric: str) -> Floats:
    return np.array([each.value if (each := run.reading(metric)) else np.nan for run in runs])


def _dots(ax: Axes, batch: Batch, x: Floats, y: Floats, pen: Pen, ink: str) -> None:
    kept = np.array([run.kept for run in batch.members])
    size = 6 if len(kept) <= 40 else 3
    ax.plot(
        x[kept], y[kept], ls="", marker=pen.marker, ms=size, mew=0, alpha=0.85, color=pen.color,
        label=batch.name, rasterized=len(kept) > 2000,
    )  # fmt: skip
    if not kept.all():
        ax.plot(x[~kept], y[~kept], ls="", marker="x", ms=size + 1, mew=1.3, color=ink)


def _rejected_key(chart: Chart, metric: str) -> str:
    rejected = [run for run in all_runs(chart.batches) if not run.kept]
    return " A thin cross is a rejected run." if any(r.reading(metric) for r in rejected) else ""


def _ranges(chart: Chart, scale: Scale) -> list[str]:
    """For alt text: how far each batch's runs are spread."""
    return [
        f"The runs of {in_panel(batch.name, panel)} range from {scale.spell(values.min())} to "
        f"{scale.spell(values.max())}"
        for panel, batches in chart.panels.items()
        for batch in batches
        if len(values := batch.values(scale.metric.name))
    ]


def runs(
    *inputs: Input | CompareResult,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    margin: float = MARGIN,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw every run as a dot, in a row for each variant, with the comparison's verdict.

    Runs that cannot be compared, such as those of one variant, are drawn without a verdict.

    Args:
        inputs: A result of :func:`rbstats.compare`, or what that takes.
        metric, baseline, paired_by, alpha, margin: Without a result, as for that function.
        per: Without a result, a label with a panel for each value.
        ax: An ``Axes`` to draw on, in place of a new figure.
        options: ``title``, ``theme`` and the others that ``help(rbstats.plot)`` lists.

    Returns:
        The ``Axes``; the first, if there are panels. Pass it to :func:`rbstats.plot.save`.

    Example:
        >>> runs = {"main": [10, 11, 12, 13, 14], "pr": [20, 22, 24, 26, 28]}
        >>> ax = rbstats.plot.runs(rbstats.compare(runs, unit="ms"))
        >>> ax.figure.texts[0].get_text()
        'pr is worse than main: 100% more time (0.50x the speed)'
    """
    own: dict[str, Any] = {"metric": metric, "baseline": baseline, "paired_by": paired_by}
    own |= {"alpha": alpha, "margin": margin, "per": per}
    if given_result(inputs) is not None:
        chart, result = result_to_draw(runs, compare, CompareResult, inputs, options, own)
        return _Dots(with_groups_of(result, chart), result).draw(ax)
    arranged = runs_to_draw(inputs, options, own)
    Criteria(alpha, margin)  # Refuses bad ones, even where nothing is compared.
    if sum(bool(batch.kept) for batch in arranged.batches) > 1:
        try:
            result = compare(arranged, **own, allow=options.get("allow"))
        except UsageError:
            if baseline or paired_by:  # The user said how to compare them, so must hear why not.
                raise
        else:
            chart = with_groups_of(result, chart_of("runs", result, options, own))
            return _Dots(chart, result).draw(ax)
    return _Dots(batches_to_draw("runs", [arranged], options, own, rejected_too=True)).draw(ax)


class _Dots:
    """A row of dots for each batch, and what ``result`` found in each panel."""

    def __init__(self, chart: Chart, result: CompareResult | None = None) -> None:
        self._chart = chart
        self._tested: dict[str, list[Comparison]] = {panel: [] for panel in chart.panels}
        for each in result.comparisons if result else ():
            if result and each.primary:
                self._tested[panel_of(result, each.group)].append(each)
        self._scale = _scale(chart, result.comparisons[0].metric if result else chart.own["metric"])
        self._metric = self._scale.metric.name

    def draw(self, ax: Axes | None) -> Axes:
        chart, every = self._chart, [each for own in self._tested.values() for each in own]
        several = any(len(batch.kept) > 1 for batch in chart.batches)
        key = f"Each dot is a run{', and the upright line is their median' * several}."
        key += " Grey lines join the runs of a pair." * any(map(self._pairs, chart.panels))
        layout = Layout(
            title=self._title(every),
            xlabel=self._scale.label,
            key=key + _rejected_key(chart, self._metric),
            alt=as_alt([*map(comparison_in_words, every), *_ranges(chart, self._scale)]),
            findings={
                panel: " ".join(change_and_verdict(own[0].primary).split())
                for panel, own in self._tested.items()
                if len(own) == 1 and len(chart.names) == 2
            },
            values="x",
            height=rows_height(len(chart.names)) * (1 if len(chart.panels) == 1 else 1.15),
            share_x=False,
            by_panel=not every,
        )
        room = 1.9 if len(chart.panels) == 1 else 1.2
        return draw(chart, ax, layout, self._paint, lambda ax, _: name_rows(ax, chart.names, room))

    def _title(self, tested: Sequence[Comparison]) -> str:
        if tested:
            return verdict_title(tested)
        name, whole = self._metric, self._chart.panels.get(WHOLE, [])
        medians = {b.name: float(np.median(b.values(name))) for b in whole if b.readings(name)}
        what = f"Median {name}" if medians else f"Each run's {name}"
        return values_title(what, medians, self._scale)

    def _pairs(self, panel: str) -> list[tuple[Run, Run]]:
        """Those to join: paired runs may overlap much, and still differ within every pair."""
        if len(self._chart.names) != 2 or not self._tested[panel]:
            return []
        pairs = self._tested[panel][0].sides.pairs or ()
        return list(pairs) if len(pairs) <= _MOST_JOINED else []

    def _tested_values(self, panel: str, batch: Batch) -> Floats:
        """Where two sides are paired, the table's median leaves out a run with no partner."""
        match self._tested[panel]:
            case [only] if only.primary and batch.name in (only.baseline, only.candidate):
                sample = only.primary.sample
                return sample.old if batch.name == only.baseline else sample.new
        return batch.values(self._metric)

    def _paint(self, ax: Axes, panel: str) -> None:
        chart = self._chart
        places: dict[Run, tuple[float, float]] = {}
        for batch in chart.panels[panel]:
            row = chart.names.index(batch.name)
            x = self._scale(_values(batch.members, self._metric))
            y = row + scattered(len(x), 0.5)
            places.update(zip(batch.members, zip(x, y, strict=True), strict=True))
            _dots(ax, batch, x, y, chart.pens[batch.name], chart.theme.ink)
            if len(kept := self._tested_values(panel, batch)) > 1:
                middle = self._scale(float(np.median(kept)))
                ax.vlines(middle, row - 0.36, row + 0.36, color=chart.theme.ink, lw=1.8, zorder=1.8)
        if lines := [[places[run] for run in pair] for pair in self._pairs(panel)]:
            ax.add_collection(LineCollection(lines, color=chart.theme.muted, lw=0.6, alpha=0.5))
        for each in self._tested[panel] if len(chart.panels) == 1 and len(chart.names) > 2 else ():
            row = chart.names.index(each.candidate)
            mark_row(ax, row, change_and_verdict(each.primary), bold=each.verdict in DECIDED)


def drift(
    *inputs: Input | Result,
    metric: str | None = None,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw the runs in time order, to show a machine that changed or sides that took no turns.

    Args:
        inputs: Batches, anything that :func:`rbstats.load` takes, or a result, for its runs.
        metric: Which number of each run.
        per: A label for each of whose values to draw a panel.
        ax: An ``Axes`` to draw on, in place of a new figure.
        options: ``title``, ``theme`` and the others that ``help(rbstats.plot)`` lists.

    Returns:
        The ``Axes``; the first, if there are panels. Pass it to :func:`rbstats.plot.save`.

    Example:
        >>> import pandas as pd
        >>> runs = pd.DataFrame({"run": range(20), "time_ms": range(100, 120)})
        >>> rbstats.plot.drift(runs).figure.texts[0].get_text()
        'Runs in order: time rose as they went on'
    """
    chart = batches_to_draw("drift", inputs, options, {"metric": metric, "per": per})
    result = given_result(inputs)
    decisive = result.comparisons[0].metric if isinstance(result, CompareResult) else None
    scale = _scale(chart, metric or decisive)
    name = scale.metric.name
    when, label = _clock(chart.batches)

    def times(runs: Sequence[Run]) -> Floats:
        return np.array([when(run) for run in runs], dtype=np.float64)

    def paint(ax: Axes, panel: str) -> None:
        for batch in chart.panels[panel]:
            pen, x, y = chart.pens[batch.name], times(batch.members), _values(batch.members, name)
            order = [i for i in np.argsort(x, kind="stable") if batch.members[i].kept]
            ax.plot(x[order], scale(y[order]), color=pen.color, ls=pen.dashes, lw=0.9, alpha=0.5)
            _dots(ax, batch, x, scale(y), pen, chart.theme.ink)

    def finding(panel: str) -> str:
        measured = [[run for run in b.kept if run.reading(name)] for b in chart.panels[panel]]
        p, sign = diagnostics.trend([(times(each), _values(each, name)) for each in measured])
        if p <= quality.QUIET_LEVEL:
            return f"{name} {'rose' if sign > 0 else 'fell'} as they went on"
        if p <= ALPHA:
            return f"{name} may have {'risen' if sign > 0 else 'fallen'} as they went on"
        return f"no clear trend in {name}"

    def ticks(ax: Axes, _: str) -> None:
        if not label.endswith(_SINCE):
            ax.xaxis.set_major_locator(MaxNLocator(int(chart.panel_width) + 1, integer=True))

    findings = {panel: finding(panel) for panel in chart.panels}
    layout = Layout(
        title=f"Runs in order: {findings[WHOLE]}" if WHOLE in findings else "Runs in order",
        xlabel=label,
        ylabel=scale.label,
        key=f"Each dot is a run.{_rejected_key(chart, name)}",
        alt=as_alt(_ranges(chart, scale)),
        findings=findings,
        legend="dot",
        names=chart.names,
        values="y",
    )
    return draw(chart, ax, layout, paint, ticks)


def _clock(batches: Sequence[Batch]) -> tuple[Callable[[Run], float | None], str]:
    """A function that says when a run took place, and what its number means."""
    kept = kept_runs(batches)
    if all(run.origin.started is not None for run in kept):
        times = [run.origin.started for run in all_runs(batches) if run.origin.started is not None]
        first, (size, unit) = min(times), clock_unit(max(times) - min(times))

        def elapsed(run: Run) -> float | None:
            return None if run.origin.started is None else (run.origin.started - first) / size

        return elapsed, f"{unit} {_SINCE}"
    for label, meaning in (("order", "place in the order"), ("block", "block"), ("run", "run")):
        if all(_numbered(label, run) is not None for run in kept):
            return partial(_numbered, label), meaning
    raise UsageError(
        f"{kept[0].origin.source} does not say when its runs took place. Add a `started` "
        "column, capture their order from the paths as in 'results/a-{order}.txt', or use "
        "`rbstats record`."
    )


def _numbered(label: str, run: Run) -> float | None:
    return as_number(run.labels.get(label, ""))
