"""Figures that have a row for each thing: its name on the left, and its numbers on the right."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from rbstats.model.units import Floats
from rbstats.show.figures.axis import Which
from rbstats.show.figures.chart import Chart
from rbstats.show.figures.style import SMALL, Pen
from rbstats.show.figures.text import told_apart, wrapped

_MOST_ROOMY = 20  # More rows get one line each, and stand closer.


def rows_height(rows: int) -> float:
    """The inches that a panel of named rows needs."""
    return 0.9 + (0.36 if rows <= _MOST_ROOMY else 0.22) * max(rows, 2) + 0.15 * min(rows, 4)


def name_rows(ax: Axes, names: Sequence[str], inches: float, lines: int = 2) -> None:
    """Row ``i`` is at ``y = i``, from the top down."""
    lines = lines if len(names) <= _MOST_ROOMY else 1
    ax.set_yticks(range(len(names)), told_apart(names, inches, lines=lines), parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(visible=False, axis="y")


def mark_row(ax: Axes, row: int, words: str, *, bold: bool, at: float = 1) -> None:
    """Write to the right of a row, or else ``at`` a share of its width."""
    ax.annotate(
        words, (at, row), (8 if at else 3, 0), ax.get_yaxis_transform(), "offset points",
        va="center", size=SMALL, weight="bold" if bold else "normal",
    )  # fmt: skip


def paint_intervals(
    ax: Axes,
    pen: Pen,
    places: ArrayLike,
    ends: Floats,
    along: Which,
    *,
    width: float,
    shown: tuple[float, float] = (-np.inf, np.inf),
) -> None:
    """``ends`` is a row of lows and one of highs. The axis grows only to what is ``shown``."""
    known, order = np.isfinite(ends).all(axis=0), [0, 1] if along == "x" else [1, 0]
    across = np.column_stack([places, places])[known]
    lines, seen = (np.dstack([x.T[known], across])[..., order] for x in (ends, ends.clip(*shown)))
    ax.add_collection(LineCollection(list(lines), color=pen.color, lw=width), autolim=False)
    ax.update_datalim(seen.reshape(-1, 2))


class Bar(NamedTuple):
    """A row. One that has no ``length`` shows ``instead``, and one that is not ``sure`` is pale."""

    name: str
    length: float | None
    words: str = ""
    sure: bool = True
    instead: str = ""


class Section(NamedTuple):
    heading: str
    color: str
    bars: Sequence[Bar]


def sections_height(chart: Chart, sections: Sequence[Section]) -> float:
    return 0.8 + (0.36 if chart.is_narrow else 0.27) * sum(len(each.bars) + 1 for each in sections)


def paint_sections(ax: Axes, chart: Chart, sections: Sequence[Section], name_share: float) -> None:
    """Bars under their headings. The names may take that share of the width."""
    names: list[str] = []

    def write(words: str, *, bold: bool) -> None:
        ax.axhspan(len(names) - 0.6, len(names) + 0.5, color=chart.theme.paper, lw=0, zorder=0.9)
        mark_row(ax, len(names), wrapped(words, chart.width * 0.6, bold=bold), bold=bold, at=0)

    for heading, color, bars in sections:
        write(heading, bold=True)
        names.append("")
        for row, bar in enumerate(bars, len(names)):
            if bar.length is None:
                write(bar.instead, bold=False)
            else:
                ax.barh(row, bar.length, 0.66, color=color, alpha=1 if bar.sure else 0.35, lw=0)
                ax.vlines(0, row - 0.5, row + 0.5, color=chart.theme.ink, lw=1)
            words = bar.words.replace("  ", "\n") if chart.is_narrow else bar.words
            mark_row(ax, row, words, bold=bar.sure)
            names.append(bar.name)
    ax.use_sticky_edges = False
    ax.spines["left"].set_visible(False)
    name_rows(ax, names, chart.width * name_share, lines=1 + chart.is_narrow)
