"""Axes: their units, labels and ticks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from rbstats.model import numbers
from rbstats.model.metrics import Metric
from rbstats.model.units import Floats

Which = Literal["x", "y"]
_Numbers = TypeVar("_Numbers", float, Floats)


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


def plain_ticks(axis: Axis, most: int) -> None:
    """1,000 rather than a power of ten or an offset. Ticks that a figure chose are left alone."""
    low, high = sorted(axis.get_view_interval())
    if axis.isDefault_majloc and axis.get_scale() == "log" and high / low > 4:
        decades = np.log10(high / low)
        steps = (1, 2, 5) if decades <= most / 2.4 else (1, 3) if decades <= most / 1.7 else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=20 if len(steps) > 1 else most + 1))
    elif axis.isDefault_majloc:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    if axis.isDefault_majfmt:
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axis.set_minor_locator(NullLocator())


def signed_percent(value: float, _: object) -> str:
    """A tick's label."""
    return f"{value:+,.10g}%" if abs(value) > 1e-9 else "0%"


def from_zero(ax: Axes, _: str) -> None:
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))


def clock_unit(span: float) -> tuple[int, str]:
    """The seconds in the unit that suits an axis of that many seconds, and its name."""
    return (60, "minutes") if span > 300 else (1, "seconds")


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
