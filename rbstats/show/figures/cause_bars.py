"""``causes``: the time that each method adds, with its interval."""

from __future__ import annotations

from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.inputs import Input
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.causes import Cause
from rbstats.model.units import SECONDS
from rbstats.phrases import option
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import result_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.figures.rows import mark_row, name_rows, paint_intervals, rows_height
from rbstats.show.figures.text import wrapped
from rbstats.show.words import causes as words

_MOST_ROWS = 12


def causes(
    *inputs: Input | CompareResult, ax: Axes | None = None, **options: Unpack[Options]
) -> Axes:
    """Draw the time that each cause adds to the average request, with its interval.

    Args:
        inputs: A result of :func:`rbstats.versus` that has ``causes``, or its recording.
        ax: An ``Axes`` to draw on, in place of a new figure.
        options: ``title``, ``theme`` and the others that ``help(rbstats.plot)`` lists.

    Returns:
        The ``Axes``. Pass it to :func:`rbstats.plot.save`.

    Example:
        >>> result = rbstats.versus("main", ".", git=True, explain=True)  # doctest: +SKIP
        >>> rbstats.plot.causes(result).get_xlabel()  # doctest: +SKIP
        'time added to the average request (ms)'
    """
    chart, result = result_to_draw(causes, compare, CompareResult, inputs, options, {})
    if (comparison := next((each for each in result.comparisons if each.causes), None)) is None:
        raise UsageError(f"these runs hold no causes. Give `versus` {option('explain', True)}.")
    shown, pen = comparison.causes[:_MOST_ROWS], chart.pens[comparison.candidate]
    largest = max(abs(each.seconds) for each in shown)
    size, unit = numbers.scale_for(largest, SECONDS)
    added = [numbers.signed_quantity(each.seconds, SECONDS, like=largest) for each in shown]

    room = chart.width * 0.45

    def paint(ax: Axes, _: str) -> None:
        rows = np.arange(len(shown))
        low, seconds, high = np.array([(x.low, x.seconds, x.high) for x in shown]).T / size
        ax.barh(rows, seconds, 0.6, color=pen.color, alpha=0.35, lw=0)
        paint_intervals(ax, pen, rows, np.array([low, high]), "x", width=2.5)
        ax.axvline(0, color=chart.theme.ink, lw=1)
        ax.use_sticky_edges = False
        ax.autoscale_view()
        name_rows(ax, [each.name for each in shown], room)
        ax.set_yticks(rows, ["\n".join(_label(each, room)) for each in shown], parse_math=False)
        for row, each in enumerate(shown):
            mark_row(ax, row, added[row], bold=each.changed)

    first, share = shown[0], comparison.explained
    way = "more" if first.seconds > 0 else "less"
    title = f"In {comparison.candidate}, {first.name} takes {added[0][1:]} {way}"
    if share is not None and share < words.LITTLE:
        title = f"The app's own methods explain only {numbers.percent(share)} of the change"
    each = "the average request" if comparison.sides.runs[0].requests else "a run"
    layout = Layout(
        title=title,
        xlabel=f"time added to {each} ({unit})",
        key="The times are from traced runs, and the lines are 95% intervals. A figure is bold "
        "where the source has changed.",
        alt=" ".join(f"{words.title(x)}: {time}." for x, time in zip(shown, added, strict=True)),
        height=rows_height(len(shown)),
        most_ticks=5,
    )
    return draw(chart, ax, layout, paint)


def _label(cause: Cause, room: float) -> list[str]:
    """Its name over its place. A template has only the place."""
    if cause.name == cause.file:
        return [wrapped(words.place(cause), room, lines=2)]
    return [wrapped(each, room, lines=1) for each in (cause.name, words.place(cause))]
