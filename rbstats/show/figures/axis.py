"""Axes: their units, labels and ticks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from rbstats.model import numbers
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats
from rbstats.show.figures.style import SMALL
from rbstats.show.figures.text import wrapped

Which = Literal["x", "y"]
_Numbers = TypeVar("_Numbers", float, Floats)
_MOST_ROOMY_ROWS = 20  # More get one line each, and stand closer.


@dataclass(frozen=True)
class Scale:
    """A metric in the unit that suits its values."""

    metric: Metric
    size: float
    unit: str
    range: float  # The largest value over the smallest; 1 where some are not positive.

    @classmethod
    def of(cls, metric: Metric, values: Iterable[ArrayLike]) -> Scale:
        every = np.concatenate([np.empty(0), *(np.ravel(each) for each in values)])
        every = every[np.isfinite(every)]
        typical = float(np.median(np.abs(every))) if len(every) else 0.0
        spread = float(every.max() / every.min()) if len(every) and every.min() > 0 else 1.0
        return cls(metric, *numbers.scale_for(typical, metric.unit), spread)

    def __call__(self, values: _Numbers) -> _Numbers:
        return values / self.size

    @property
    def label(self) -> str:
        unit = f" ({self.unit})" if self.unit else ""
        return f"{self.metric.name}{unit}{which_is_better(self.metric)}"

    def spell(self, value: float) -> str:
        return numbers.quantity(value, self.metric.unit)


def which_is_better(metric: Metric) -> str:
    return f", {metric.direction} is better" if metric.direction else ""


def axis_of(ax: Axes, which: Which) -> Axis:
    return ax.xaxis if which == "x" else ax.yaxis


def _plain(value: float, _: object = None) -> str:
    return f"{value:,.10g}"


def plain_ticks(ax: Axes, which: Which, *, narrow: bool) -> None:
    """1,000 rather than a power of ten or an offset, and no more ticks than there is room for."""
    axis, most = axis_of(ax, which), 4 if narrow and which == "x" else 7
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high / low > 4:
        decades = np.log10(high / low)
        steps = (1, 2, 5) if decades <= most / 2.4 else (1, 3) if decades <= most / 1.7 else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=20 if len(steps) > 1 else most + 1))
    else:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(_plain))


def percent_ticks(ax: Axes, which: Which, *, signed: bool) -> None:
    def spell(value: float, _: object) -> str:
        return f"{'+' if signed and value > 1e-9 else ''}{_plain(round(value, 9) + 0.0)}%"

    axis_of(ax, which).set_major_formatter(FuncFormatter(spell))


def from_zero(ax: Axes) -> None:
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))


def clock_unit(span: float) -> tuple[int, str]:
    """The seconds in the unit that suits an axis of that many seconds, and its name."""
    return (60, "minutes") if span > 300 else (1, "seconds")


def name_rows(ax: Axes, names: Sequence[str], inches: float, lines: int = 2) -> None:
    """Row ``i`` is at ``y = i``, from the top down."""
    lines = lines if len(names) <= _MOST_ROOMY_ROWS else 1
    labels = [wrapped(name, inches, SMALL, lines=lines) for name in names]
    ax.set_yticks(range(len(names)), labels, parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(visible=False, axis="y")


def mark_row(ax: Axes, row: int, words: str, *, bold: bool) -> None:
    """Write to the right of a named row."""
    ax.annotate(
        words, (1, row), (8, 0), ("axes fraction", "data"), "offset points", va="center",
        size=SMALL, weight="bold" if bold else "normal",
    )  # fmt: skip


def rows_height(rows: int) -> float:
    """The inches that a panel of named rows needs."""
    each = 0.36 if rows <= _MOST_ROOMY_ROWS else 0.22
    return 0.9 + each * max(rows, 2) + 0.15 * min(rows, 4)


def scattered(count: int, width: float) -> Floats:
    """Offsets that part overlapping dots, the same every time."""
    return np.array([((i * 0.618034 + 0.5) % 1 - 0.5) * width for i in range(count)])


def rounded(curve: Floats) -> Floats:
    """A fitted curve, rounded to well under a pixel.

    A fit's last digits depend on the processor, and would otherwise change the figure's bytes.
    The steps are powers of two, so the rounding itself is exact everywhere.
    """
    size = np.abs(curve)
    known = curve[np.isfinite(curve)]
    scale = np.clip(np.ptp(known) if len(known) else 0.0, size / 64, size)
    step = np.ldexp(1.0, np.frexp(scale)[1] - 12)
    result: Floats = np.round(curve / step) * step
    return result
