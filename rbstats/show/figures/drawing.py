"""Drawing a chart: its title, caption and legend, and the panels that its kind paints."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from rbstats.errors import UsageError
from rbstats.phrases import option, printable
from rbstats.show.figures import files
from rbstats.show.figures.axis import Which, axis_of, plain_ticks
from rbstats.show.figures.chart import Chart
from rbstats.show.figures.options import shareable
from rbstats.show.figures.style import SMALL, TEXT, TITLE, Mark
from rbstats.show.figures.text import height_of, width_of, wrapped

Paint = Callable[[Axes, str], None]
"""Draws on the ``Axes`` of the panel of that name."""

_MARGIN = 0.14  # Inches, as all lengths here are.
_SAMPLE = 0.56  # The room for a legend entry's sample and gaps.
_OFFSCREEN: ContextVar[bool] = ContextVar("offscreen", default=False)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The words around a kind's panels, and how those are set out."""

    title: str
    xlabel: str
    ylabel: str = ""
    key: str  # What the marks mean.
    alt: str = ""  # Sentences that give the numbers shown, for a reader who cannot see them.
    findings: Mapping[str, str] = field(default_factory=dict)  # For the panels' own titles.
    legend: Mark | None = None
    names: Sequence[str] = ()  # Those in the legend; by default, the batches with a usable run.
    values: Which | None = None  # The axis that may have a log scale.
    log: bool = False
    height: float = 3.5
    share_x: bool = True
    share_y: bool = True
    by_panel: bool = True  # Whether a title over panels ends with what there is one for.


@contextmanager
def offscreen() -> Iterator[None]:
    """Make figures for files only: pyplot, and so any window or notebook, never sees them."""
    token = _OFFSCREEN.set(True)
    try:
        yield
    finally:
        _OFFSCREEN.reset(token)


def draw(
    chart: Chart, ax: Axes | None, layout: Layout, paint: Paint, ticks: Paint | None = None
) -> Axes:
    """``paint`` draws a panel's data; ``ticks`` may then replace its plain ticks."""
    if ax is not None and len(chart.panels) > 1:
        raise UsageError(
            f"this figure has a panel for each {chart.per}, and ax= is one. Leave ax= out, or "
            "choose one with where=."
        )
    if chart.options.get("log") and layout.values is None:
        raise UsageError(f"a {chart.kind} figure is read from zero. Leave out {option('log')}.")
    title = layout.title + f", for each {chart.per}" * (layout.by_panel and len(chart.panels) > 1)
    title += f"; note that {chart.doubt}" * (chart.doubt not in title)
    if not _OFFSCREEN.get():
        import matplotlib.pyplot as plt

        plt.close(plt.figure())  # Jupyter's backend makes settings, which must outlast ours.
    with chart.theme.applied():
        page = _Page(chart, layout, title)
        axes = page.new_figure() if ax is None else [page.annotate(ax)]
        for panel, each in zip(chart.panels, axes, strict=True):
            paint(each, panel)
        for panel, each in zip(chart.panels, axes, strict=True):  # Shared limits are now known.
            _finish(chart, layout, each, panel)
            if ticks:
                ticks(each, panel)
            _limit(chart, each)
        figure = files.figure_of(axes[0])
        if ax is None:
            page.fit_panels(figure)
    panels = chart.panels if len(chart.panels) > 1 else ()
    found = [f"{panel}: {layout.findings[panel]}." for panel in panels if panel in layout.findings]
    alt = " ".join(filter(None, [f"{title}.", *found, layout.alt, chart.counts()]))
    given = shareable({**chart.own, **chart.options})
    files.remember(figure, chart.kind, given, chart.batches, alt)
    return axes[0]


def _finish(chart: Chart, layout: Layout, ax: Axes, panel: str) -> None:
    log = layout.log if (own := chart.options.get("log")) is None else own
    if log and layout.values:
        if axis_of(ax, layout.values).get_data_interval()[1] <= 0:
            raise UsageError(f"a log scale needs values above zero. Leave out {option('log')}.")
        (ax.set_xscale if layout.values == "x" else ax.set_yscale)("log")
    _limit(chart, ax)
    for which in ("x", "y"):
        plain_ticks(ax, which, narrow=chart.panel_width < 4)
    if len(chart.panels) == 1:
        ax.set(xlabel=printable(layout.xlabel), ylabel=wrapped(layout.ylabel, 2.9, TEXT))
    else:
        finding = layout.findings.get(panel)
        title = chart.title_of(panel) + (f": {finding}" if finding else "")
        ax.set_title(wrapped(title, chart.panel_width - 0.6, TEXT, lines=3), loc="left")


def _limit(chart: Chart, ax: Axes) -> None:
    if xlim := chart.options.get("xlim"):
        ax.set_xlim(*xlim)
    if ylim := chart.options.get("ylim"):
        ax.set_ylim(*ylim)


class _Page:
    """The title, caption and legend around a chart's panels."""

    def __init__(self, chart: Chart, layout: Layout, title: str) -> None:
        self._chart, self._layout, self._title = chart, layout, title
        self._caption = f"{chart.counts()} {layout.key}".strip()
        if (own := chart.options.get("title")) is not None:
            self._title = own
            self._caption = f"Note that {chart.doubt}. " * bool(chart.doubt) + self._caption
        self._title_lines = 6 if chart.doubt else 3  # A doubt must not be cut short.
        self._legend = {}
        if mark := layout.legend:
            names = layout.names or chart.usable_names
            self._legend = {name: chart.pens[name].sample(mark, chart.theme) for name in names}
        self._legend_size = SMALL if len(self._legend) > 4 else TEXT

    def new_figure(self) -> list[Axes]:
        chart, layout = self._chart, self._layout
        panels, across, room = len(chart.panels), chart.panels_across, chart.width - 2 * _MARGIN
        title = wrapped(self._title, room, TITLE, bold=True, lines=self._title_lines)
        caption = wrapped(self._caption, room, SMALL, lines=5)
        labels, columns, legend_height = self._legend_layout(room)
        below_title = _MARGIN + height_of(title, TITLE) + 0.06
        top = below_title + height_of(caption, SMALL) + 0.04
        rows, height = math.ceil(panels / across), layout.height * (0.8 if panels > 3 else 1)
        size = chart.options.get("size")
        total = size[1] if size else round(top + rows * height + legend_height, 1)
        self._bottom = min(legend_height / total, 0.35)  # Of the panels, as a share of the height.
        self._top = max(1 - top / total, self._bottom + 0.3)

        figure, left, muted = _blank((chart.width, total)), _MARGIN / chart.width, chart.theme.muted
        figure.text(left, 1 - _MARGIN / total, title, size=TITLE, weight="bold", va="top")
        figure.text(left, 1 - below_title / total, caption, size=SMALL, color=muted, va="top")
        if labels:
            self._add_legend(figure, labels, loc="lower center", ncols=columns)
        grid = figure.subplots(
            rows, across, squeeze=False, sharex=layout.share_x, sharey=layout.share_y
        )
        axes: list[Axes] = list(grid.flat)
        for index in range(panels, len(axes)):
            axes[index].remove()
            axes[index - across].tick_params(labelbottom=True)
        return axes[:panels]

    def fit_panels(self, figure: Figure) -> None:
        """Once they are painted. Several share one label for each axis."""
        left, bottom, top = 0.0, self._bottom, self._top
        width, height = figure.get_size_inches()
        if len(self._chart.panels) > 1:
            xlabel = printable(self._layout.xlabel)
            figure.text(0.53, bottom + 0.08 / height, xlabel, ha="center", va="bottom")
            bottom += 0.2 / height
            if label := wrapped(self._layout.ylabel, (top - bottom) * height, TEXT, lines=2):
                middle = (bottom + top) / 2
                figure.text(0.1 / width, middle, label, rotation=90, va="center", ma="center")
                left += 0.19 * (label.count("\n") + 1) / width
        figure.tight_layout(rect=(left, bottom, 1.0, top))
        figure.set_layout_engine(None)  # With any engine, every saving would draw the figure twice.

    def annotate(self, ax: Axes) -> Axes:
        """The same words, on an ``Axes`` of the user's."""
        room, theme = ax.get_window_extent().width / ax.figure.dpi, self._chart.theme
        caption = wrapped(self._caption, room, SMALL - 1, lines=5)
        ax.annotate(
            caption, (0, 1), (0, 4), "axes fraction", "offset points",
            size=SMALL - 1, color=theme.muted, va="bottom",
        )  # fmt: skip
        title = wrapped(self._title, room, TEXT, bold=True, lines=self._title_lines)
        pad = height_of(caption, SMALL - 1) * 72 + 10
        ax.set_title(title, loc="left", pad=pad, size=TEXT, weight="bold", color=theme.ink)
        if self._legend:
            self._add_legend(ax, [wrapped(name, room / 2, SMALL) for name in self._legend])
        return ax

    def _legend_layout(self, room: float) -> tuple[list[str], int, float]:
        """The labels, the number of columns, and the height."""
        if not self._legend:
            return [], 1, 0.0
        size, most = self._legend_size, room / min(len(self._legend), 2) - _SAMPLE
        labels = [wrapped(name, most, size, lines=2) for name in self._legend]
        widths = [width_of(label, size) + _SAMPLE for label in labels]
        rows = 1 if sum(widths) <= room else math.ceil(len(labels) / max(room // max(widths), 1))
        heights = [height_of(label, size) + 0.05 for label in labels]
        columns = np.array_split(heights, math.ceil(len(labels) / rows))
        return labels, len(columns), float(max(map(np.sum, columns))) + 0.1

    def _add_legend(self, owner: Figure | Axes, labels: list[str], **placing: Any) -> None:
        # Matplotlib would drop a label that starts with an underscore, so the words go in after.
        samples, size = list(self._legend.values()), self._legend_size
        legend = owner.legend(
            samples, ["?"] * len(labels), columnspacing=1.4, fontsize=size, **placing
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)


def _blank(size: tuple[float, float]) -> Figure:
    if _OFFSCREEN.get():
        return FigureCanvasAgg(Figure(figsize=size)).figure
    import matplotlib.pyplot as plt

    return plt.figure(figsize=size)
