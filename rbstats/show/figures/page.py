"""The page around the panels: the title, the run counts and the legend."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from rbstats.show.figures.style import SMALL, TEXT, TITLE, Theme
from rbstats.show.figures.text import height_of, width_of, wrapped

Area = tuple[float, float, float, float]  # Left, bottom, right and top, as shares of the figure.

WIDTH = 7.0  # Inches: 700 pixels on a page.

_MARGIN = 0.14
_KEY = 0.56  # The room for a legend entry's sample and gaps.
_OFFSCREEN: ContextVar[bool] = ContextVar("offscreen", default=False)


@contextmanager
def offscreen() -> Iterator[None]:
    """Make figures for files only: pyplot, and so any window or notebook, never sees them."""
    token = _OFFSCREEN.set(True)
    try:
        yield
    finally:
        _OFFSCREEN.reset(token)


def wake_pyplot() -> None:
    """Jupyter's backend changes settings as it starts, which must not be undone with ours."""
    if not _OFFSCREEN.get():
        import matplotlib.pyplot as plt

        plt.close(plt.figure())


@dataclass(frozen=True)
class Page:
    title: str
    caption: str
    legend: Mapping[str, Artist]
    theme: Theme

    def new_figure(
        self,
        panels: int,
        across: int,
        height: float,
        size: tuple[float, float] | None,
        share: tuple[bool, bool],
    ) -> tuple[list[Axes], Area]:
        """The panels, each ``height`` high, and the part of the figure that is theirs."""
        width = size[0] if size else WIDTH
        room = width - 2 * _MARGIN
        title = wrapped(self.title, room, TITLE, bold=True)
        caption = wrapped(self.caption, room, SMALL, lines=5)
        labels, columns, legend_height = self._legend_layout(room)
        below_title = _MARGIN + height_of(title, TITLE) + 0.06
        top = below_title + height_of(caption, SMALL) + 0.04
        rows = math.ceil(panels / across)
        total = size[1] if size else round(top + rows * height + legend_height, 1)

        figure = _blank((width, total))
        left = _MARGIN / width
        figure.text(left, 1 - _MARGIN / total, title, size=TITLE, weight="bold", va="top")
        muted = self.theme.muted
        figure.text(left, 1 - below_title / total, caption, size=SMALL, color=muted, va="top")
        if labels:
            self._add_legend(figure, labels, loc="lower center", ncols=columns)
        grid = figure.subplots(rows, across, squeeze=False, sharex=share[0], sharey=share[1])
        axes: list[Axes] = list(grid.flat)
        for index in range(panels, len(axes)):
            axes[index].remove()
            axes[index - across].tick_params(labelbottom=True)
        bottom = min(legend_height / total, 0.35)
        return axes[:panels], (0.0, bottom, 1.0, max(1 - top / total, bottom + 0.3))

    def annotate(self, ax: Axes) -> None:
        """The same words, on an ``Axes`` of the user's."""
        room = ax.get_window_extent().width / ax.figure.dpi
        caption = wrapped(self.caption, room, SMALL - 1, lines=5)
        ax.annotate(
            caption, (0, 1), (0, 4), "axes fraction", "offset points",
            size=SMALL - 1, color=self.theme.muted, va="bottom",
        )  # fmt: skip
        title = wrapped(self.title, room, TEXT, bold=True)
        pad = height_of(caption, SMALL - 1) * 72 + 10
        ax.set_title(title, loc="left", pad=pad, size=TEXT, weight="bold", color=self.theme.ink)
        if self.legend:
            self._add_legend(ax, [wrapped(name, room / 2, SMALL) for name in self.legend])

    @property
    def _legend_size(self) -> float:
        return SMALL if len(self.legend) > 4 else TEXT

    def _legend_layout(self, room: float) -> tuple[list[str], int, float]:
        """The labels, the number of columns, and the height."""
        if not self.legend:
            return [], 1, 0.0
        size, most = self._legend_size, room / min(len(self.legend), 2) - _KEY
        labels = [wrapped(name, most, size, lines=2) for name in self.legend]
        widths = [width_of(label, size) + _KEY for label in labels]
        rows = 1 if sum(widths) <= room else math.ceil(len(labels) / max(room // max(widths), 1))
        columns = np.array_split(
            [height_of(x, size) + 0.05 for x in labels], -(-len(labels) // rows)
        )
        return labels, len(columns), float(max(map(np.sum, columns))) + 0.1

    def _add_legend(self, owner: Figure | Axes, labels: list[str], **placing: Any) -> None:
        # Matplotlib would drop a label that starts with an underscore, so the words go in after.
        stand_ins = ["?"] * len(labels)
        legend = owner.legend(
            list(self.legend.values()),
            stand_ins,
            columnspacing=1.4,
            fontsize=self._legend_size,
            **placing,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)


def fit_panels(figure: Figure, area: Area, shared_labels: tuple[str, str] | None) -> None:
    """Fit the panels to their area. Several share one label for each axis."""
    left, bottom, right, top = area
    width, height = figure.get_size_inches()
    if shared_labels:
        xlabel, ylabel = shared_labels
        figure.text(0.53, bottom + 0.08 / height, xlabel, ha="center", va="bottom")
        bottom += 0.2 / height
        if ylabel:
            label = wrapped(ylabel, (top - bottom) * height, TEXT, lines=2)
            middle = (bottom + top) / 2
            figure.text(0.1 / width, middle, label, rotation=90, va="center", ma="center")
            left += 0.19 * (label.count("\n") + 1) / width
    figure.tight_layout(rect=(left, bottom, right, top))
    figure.set_layout_engine(None)  # With any engine, every saving would draw the figure twice.


def _blank(size: tuple[float, float]) -> Figure:
    if not _OFFSCREEN.get():
        import matplotlib.pyplot as plt

        return plt.figure(figsize=size)
    figure = Figure(figsize=size)
    FigureCanvasAgg(figure)
    return figure
