"""Drawing a chart: its title, caption and legend, and the panels that its kind paints."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Transform, offset_copy

from rbstats.errors import UsageError
from rbstats.phrases import option, printable
from rbstats.show.figures import files
from rbstats.show.figures.axis import Which, plain_ticks
from rbstats.show.figures.chart import Chart
from rbstats.show.figures.style import SMALL, TEXT, TITLE, Mark, Theme
from rbstats.show.figures.text import told_apart, width_of, wrapped

Paint = Callable[[Axes, str], None]
"""Draws on the ``Axes`` of the panel of that name."""

_MARGIN = 0.14  # Inches, as all lengths here are.
_SAMPLE = 0.56  # The room for a legend entry's sample and gaps.
_LIMITS = ("xlim", "ylim")
_OFFSCREEN: ContextVar[bool] = ContextVar("offscreen", default=False)


@dataclass(kw_only=True)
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
    most_ticks: int = 7  # Along the bottom.
    shared: str = "xy"  # The axes that the panels have in common.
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
    chart: Chart, ax: Axes | None, layout: Layout, paint: Paint, finish: Paint | None = None
) -> Axes:
    """``paint`` draws a panel's data, and ``finish`` adjusts it once its limits are known."""
    several = len(chart.panels) > 1
    if ax is not None and several:
        raise UsageError(
            f"this figure has a panel for each {chart.per}, and ax= is one. Leave ax= out, or "
            "choose one with where=."
        )
    finding = layout.title + f", for each {chart.per}" * (layout.by_panel and several)
    title = finding + f"; note that {chart.doubt}" * (chart.doubt not in finding)
    room = chart.width - 2 * _MARGIN if ax is None else ax.bbox.width / ax.figure.dpi
    own, size = chart.options.get("title"), TITLE if ax is None else TEXT
    lines = 6 if chart.is_narrow else 4
    heading = wrapped(title if own is None else own, room, size, bold=True, lines=lines)
    caption = f"{chart.counts()} {layout.key}".strip()
    if "".join(chart.doubt.split()) not in "".join(heading.split()):  # It must be read in full.
        heading = wrapped(finding if own is None else own, room, size, bold=True, lines=lines)
        caption = f"Note that {chart.doubt}. {caption}"
    caption = wrapped(caption, room, SMALL if ax is None else SMALL - 1, lines=2 * lines)
    if not _OFFSCREEN.get():
        import matplotlib.pyplot as plt

        plt.close(plt.figure())  # Jupyter's backend makes settings, which must outlast ours.
    with chart.theme.applied():
        if ax is None:
            figure = FigureCanvasAgg(Figure()).figure if _OFFSCREEN.get() else plt.figure()
        axes = _new_panels(figure, chart, layout) if ax is None else [ax]
        for panel, each in zip(chart.panels, axes, strict=True):
            paint(each, panel)
        for panel, each in zip(chart.panels, axes, strict=True):  # Shared limits are now known.
            _label(each, panel, chart, layout, finish)
        if ax is None:
            _set_out(figure, chart, layout, heading, caption)
        else:
            _annotate(ax, chart.theme, heading, caption)
            _add_legend(ax, chart, layout, room, ncols=1)
    found = [f"{panel}: {words}." for panel, words in layout.findings.items() if several]
    alt = " ".join(filter(None, [f"{title}.", *found, layout.alt, chart.counts()]))
    files.remember(axes[0], chart, alt)
    return axes[0]


def _label(ax: Axes, panel: str, chart: Chart, layout: Layout, finish: Paint | None) -> None:
    if layout.log if (log := chart.options.get("log")) is None else log:
        if layout.values is None:
            raise UsageError(f"a {chart.kind} figure is read from zero. Leave out {option('log')}.")
        if (ax.dataLim.xmax if layout.values == "x" else ax.dataLim.ymax) <= 0:
            raise UsageError(f"a log scale needs values above zero. Leave out {option('log')}.")
        ax.set(**{f"{layout.values}scale": "log"})
    if finish:
        finish(ax, panel)
    ax.set(**{name: ends for name, ends in chart.options.items() if name in _LIMITS and ends})
    most = 4 if chart.panel_width < 4 else layout.most_ticks - 2 * chart.is_narrow
    plain_ticks(ax.xaxis, most)
    plain_ticks(ax.yaxis, 7)
    if len(chart.panels) == 1:
        xlabel = wrapped(
            layout.xlabel, chart.width * 0.72 if chart.is_narrow else 99, TEXT, lines=3
        )
        ax.set(xlabel=xlabel, ylabel=wrapped(layout.ylabel, 2.9, TEXT, lines=3))
    else:
        title = ": ".join(filter(None, [chart.title_of(panel), layout.findings.get(panel)]))
        ax.set_title(wrapped(title, chart.panel_width - 0.75, TEXT, lines=3), loc="left")


def _new_panels(figure: Figure, chart: Chart, layout: Layout) -> list[Axes]:
    count, across = len(chart.panels), chart.panels_across
    shared: dict[str, Any] = {f"share{which}": True for which in layout.shared}
    axes = list(figure.subplots(math.ceil(count / across), across, squeeze=False, **shared).flat)
    for index in range(count, len(axes)):
        axes[index].remove()
        axes[index - across].tick_params(labelbottom=True)
    return axes[:count]


def _set_out(figure: Figure, chart: Chart, layout: Layout, title: str, caption: str) -> None:
    """Lay the panels out by themselves, then grow the figure for the words above and below.

    Constrained layout would do both, but measures everything twice and cannot choose a height.
    """

    def shifted(right: float, up: float) -> Transform:
        return offset_copy(figure.transFigure, figure, right, up)

    top = _MARGIN - 0.08
    for text, look in (
        (title, {"size": TITLE, "weight": "bold"}),
        (caption, {"size": SMALL, "color": chart.theme.muted}),
    ):
        written = figure.text(0, 1, text, look, va="top", transform=shifted(_MARGIN, -top - 0.08))
        top += written.get_window_extent().height / figure.dpi + 0.08
    bottom = _add_legend(figure, chart, layout, chart.width - 2 * _MARGIN, loc="lower center")
    count = len(chart.panels)
    tall = math.ceil(count / chart.panels_across) * layout.height * (0.8 if count > 3 else 1)
    width, height = chart.options.get("size") or (chart.width, None)
    height = height or round(top + tall + bottom + 0.05, 1)
    bottom = min(bottom, 0.35 * height)
    tall = max(height - top - bottom, 0.3 * height)
    if count > 1:
        figure.supxlabel(
            printable(layout.xlabel), y=0, size=TEXT, transform=shifted(0, bottom + 0.1)
        )
        if label := wrapped(layout.ylabel, tall, TEXT, lines=2):
            figure.supylabel(label, y=(bottom + tall / 2) / height, size=TEXT, ma="center")
    figure.set_size_inches(width, tall)
    figure.tight_layout()
    figure.set_layout_engine(None)  # With any engine, every saving would draw the figure twice.
    low, high = (bottom + x * tall for x in (figure.subplotpars.bottom, figure.subplotpars.top))
    figure.set_size_inches(width, height)
    figure.subplots_adjust(bottom=low / height, top=high / height)


def _annotate(ax: Axes, theme: Theme, title: str, caption: str) -> None:
    """The same words, on an ``Axes`` of the user's."""
    ax.annotate(
        caption, (0, 1), (0, 4), "axes fraction", "offset points",
        size=SMALL - 1, color=theme.muted, va="bottom",
    )  # fmt: skip
    pad = 10 * (caption.count("\n") + 2)
    ax.set_title(title, loc="left", pad=pad, size=TEXT, weight="bold", color=theme.ink)


def _add_legend(
    owner: Figure | Axes, chart: Chart, layout: Layout, room: float, **placing: Any
) -> float:
    """In as few rows as fit the room. Gives its height."""
    if not (layout.legend and (names := layout.names or chart.usable_names)):
        return 0
    size = SMALL if len(names) > 4 else TEXT
    labels = told_apart(names, room / min(len(names), 2) - _SAMPLE, size, lines=2)
    widths = [width_of(label, size) + _SAMPLE for label in labels]
    rows = 1 if sum(widths) <= room else math.ceil(len(names) / max(room // max(widths), 1))
    placing.setdefault("ncols", math.ceil(len(names) / rows))
    samples = [chart.pens[name].sample(layout.legend, chart.theme) for name in names]
    # Matplotlib would drop a label that starts with an underscore, so the words go in after.
    legend = owner.legend(samples, ["?"] * len(names), fontsize=size, **placing)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend.get_window_extent().height / owner.figure.dpi + 0.06
