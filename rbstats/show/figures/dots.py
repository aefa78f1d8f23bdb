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
from rbstats.analysis.inputs import ALPHA, MARGIN, Criteria, Input
from rbstats.analysis.metrics import find_metric
from rbstats.analysis.result import Result
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, kept_runs
from rbstats.model.labels import as_number
from rbstats.model.metrics import Metric
from rbstats.model.run import Run
from rbstats.model.units import Floats
from rbstats.read.screening import require_runs
from rbstats.show.figures import wording
from rbstats.show.figures.axis import (
    Scale,
    clock_unit,
    scattered,
)
from rbstats.show.figures.chart import WHOLE, Chart, panel_of
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    batches_to_draw,
    doubt_of,
    given_result,
    result_to_draw,
    runs_to_draw,
    with_groups_of,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.rows import (
    mark_row,
    name_rows,
    rows_height,
)
from rbstats.stats import diagnostics

_MOST_JOINED = 60  # The lines of more pairs would hide their dots.
_COUNTERS = {"order": "place in the order", "block": "block", "run": "run"}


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
    return np.array([each.value if (each := run.measurement(metric)) else np.nan for run in runs])


def _dots(ax: Axes, chart: Chart, batch: Batch, x: Floats, y: Floats) -> None:
    kept = np.array([run.kept for run in batch.members])
    size, pen = 6 if len(kept) <= 40 else 3, chart.pens[batch.name]
    look = {"label": batch.name, "rasterized": len(kept) > 2000}
    pen.dots(ax, x[kept], y[kept], ms=size, mew=0, alpha=0.85, **look)
    if not kept.all():
        ax.plot(x[~kept], y[~kept], "x", ms=size + 1, mew=1.3, color=chart.theme.ink)


def _rejected_key(chart: Chart, metric: str) -> str:
    rejected = [run for run in all_runs(chart.batches) if not run.kept]
    return (
        " A thin cross is a rejected run." if any(r.measurement(metric) for r in rejected) else ""
    )


def _ranges(chart: Chart, scale: Scale) -> list[str]:
    """For alt text: how far each batch's runs are spread."""
    return [
        f"The runs of {wording.in_panel(batch.name, panel)} range from "
        f"{scale.spell(values.min())} to {scale.spell(values.max())}"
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
    own = {"metric": metric, "baseline": baseline, "paired_by": paired_by, "per": per}
    chart, result = _compared(inputs, options, {**own, "alpha": alpha, "margin": margin})
    every = [each for each in result.comparisons if each.primary] if result else []
    tested = {p: [x for x in every if panel_of(chart.per, x.group) == p] for p in chart.panels}
    scale = _scale(chart, result.comparisons[0].metric if result else metric)
    name, theme, is_whole = scale.metric.name, chart.theme, len(chart.panels) == 1
    duels = {panel: own[0] for panel, own in tested.items() if own and len(chart.names) == 2}
    # Paired runs may overlap much, and still differ within every pair.
    pairs = {p: x for p in duels if (x := duels[p].sides.pairs) and len(x) <= _MOST_JOINED}

    def paint(ax: Axes, panel: str) -> None:
        places: dict[Run, tuple[float, float]] = {}
        for batch in chart.panels[panel]:
            row, x = chart.names.index(batch.name), scale(_values(batch.members, name))
            y = row + scattered(len(x), 0.5)
            places.update(zip(batch.members, zip(x, y, strict=True), strict=True))
            _dots(ax, chart, batch, x, y)
            if len(kept := _tested_values(batch, name, tested[panel])) > 1:
                middle = scale(float(np.median(kept)))
                ax.vlines(middle, row - 0.36, row + 0.36, color=theme.ink, lw=1.8, zorder=1.8)
        if lines := [[places[run] for run in pair] for pair in pairs.get(panel, ())]:
            ax.add_collection(LineCollection(lines, color=theme.muted, lw=0.6, alpha=0.5))
        for each in tested[panel] if is_whole and not duels else ():
            words = wording.change_and_verdict(each.primary, gap="\n" if chart.is_narrow else "  ")
            mark_row(ax, chart.names.index(each.candidate), words, bold=each.verdict in DECIDED)
        name_rows(ax, chart.names, chart.width * 0.27 if is_whole else 1.2)

    whole = chart.panels.get(WHOLE, [])
    medians = {b.name: float(np.median(b.values(name))) for b in whole if b.measurements(name)}
    what = f"Median {name}" if medians else f"Each run's {name}"
    several = any(len(batch.kept) > 1 for batch in chart.batches)
    key = f"Each dot is a run{', and the upright line is their median' * several}."
    layout = Layout(
        title=wording.verdict_title(every) if every else wording.values_title(what, medians, scale),
        xlabel=scale.label,
        key=key + " Grey lines join the runs of a pair." * bool(pairs) + _rejected_key(chart, name),
        alt=wording.as_alt([*map(wording.comparison_in_words, every), *_ranges(chart, scale)]),
        findings={p: wording.change_and_verdict(x.primary, gap=" ") for p, x in duels.items()},
        values="x",
        height=rows_height(len(chart.names)) * (1 if is_whole else 1.15),
        shared="y",
        by_panel=not every,
    )
    return draw(chart, ax, layout, paint)


def _compared(
    inputs: Sequence[Input | Result], options: Options, own: dict[str, Any]
) -> tuple[Chart, CompareResult | None]:
    """The chart of the runs, and their comparison if one can be made."""
    if given_result(inputs) is not None:
        chart, result = result_to_draw(runs, compare, CompareResult, inputs, options, own)
        return with_groups_of(result, chart), result
    arranged = runs_to_draw(inputs, options, own)
    Criteria(own["alpha"], own["margin"])  # Refuses bad ones, even where nothing is compared.
    if sum(bool(batch.kept) for batch in arranged.batches) > 1:
        try:
            result = compare(arranged, **own, allow=options.get("allow"))
        except UsageError:
            if own["baseline"] or own["paired_by"]:  # Who says how to compare must hear why not.
                raise
        else:
            chart = Chart("runs", options, own, result.inputs, doubt_of(result))
            return with_groups_of(result, chart), result
    return batches_to_draw("runs", [arranged], options, own), None


def _tested_values(batch: Batch, metric: str, tested: Sequence[Comparison]) -> Floats:
    """Where two sides are paired, the table's median leaves out a run with no partner."""
    match tested:
        case [only] if only.primary and batch.name in (only.baseline, only.candidate):
            sample = only.primary.sample
            return sample.old if batch.name == only.baseline else sample.new
    return batch.values(metric)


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
    name, (times, label) = scale.metric.name, _clock(chart.batches)

    def paint(ax: Axes, panel: str) -> None:
        for batch in chart.panels[panel]:
            x, y = times(batch.members), scale(_values(batch.members, name))
            order = [i for i in np.argsort(x, kind="stable") if batch.members[i].kept]
            chart.pens[batch.name].line(ax, x[order], y[order], lw=0.9, alpha=0.5)
            _dots(ax, chart, batch, x, y)
        if label in _COUNTERS.values():
            ax.xaxis.set_major_locator(MaxNLocator(int(chart.panel_width) + 1, integer=True))

    def finding(panel: str) -> str:
        measured = [[run for run in b.kept if run.measurement(name)] for b in chart.panels[panel]]
        p, sign = diagnostics.trend([(times(each), _values(each, name)) for each in measured])
        if p <= quality.QUIET_LEVEL:
            return f"{name} {'rose' if sign > 0 else 'fell'} as they went on"
        if p <= ALPHA:
            return f"{name} may have {'risen' if sign > 0 else 'fallen'} as they went on"
        return f"no clear trend in {name}"

    findings = {panel: finding(panel) for panel in chart.panels}
    layout = Layout(
        title=f"Runs in order: {findings[WHOLE]}" if WHOLE in findings else "Runs in order",
        xlabel=label,
        ylabel=scale.label,
        key=f"Each dot is a run.{_rejected_key(chart, name)}",
        alt=wording.as_alt(_ranges(chart, scale)),
        findings=findings,
        legend="dot",
        names=chart.names,
        values="y",
    )
    return draw(chart, ax, layout, paint)


def _clock(batches: Sequence[Batch]) -> tuple[Callable[[Sequence[Run]], Floats], str]:
    """A function that says when runs took place, and what its numbers mean."""

    def read(label: str, runs: Sequence[Run]) -> Floats:
        found = [as_number(x.labels.get(label, "")) if label else x.origin.started for x in runs]
        return np.array(found, np.float64)

    kept = kept_runs(batches)
    if not np.isnan(read("", kept)).any():
        starts = read("", all_runs(batches))
        first, (size, unit) = np.nanmin(starts), clock_unit(np.nanmax(starts) - np.nanmin(starts))
        return lambda runs: (read("", runs) - first) / size, f"{unit} since the first run"
    for label, meaning in _COUNTERS.items():
        if not np.isnan(read(label, kept)).any():
            return partial(read, label), meaning
    raise UsageError(
        f"{kept[0].origin.source} does not say when its runs took place. Add a `started` "
        "column, capture their order from the paths as in 'results/a-{order}.txt', or use "
        "`rbstats record`."
    )
