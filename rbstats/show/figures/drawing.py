"""Drawing a chart: the page is laid out, the kind paints each panel, and its axes are finished."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from matplotlib.axes import Axes

from rbstats.errors import UsageError
from rbstats.phrases import option
from rbstats.show.figures import files, page
from rbstats.show.figures.axis import Which, axis_of, plain_ticks
from rbstats.show.figures.chart import Chart
from rbstats.show.figures.style import TEXT, Mark
from rbstats.show.figures.text import wrapped

Paint = Callable[[Axes, str], None]
"""Draws on the ``Axes`` of the panel of that name."""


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
    title += f"; note that {chart.doubt}" * bool(chart.doubt)
    page.wake_pyplot()
    with chart.theme.applied():
        sheet = _page(chart, layout, title)
        if ax is None:
            height = layout.height * (0.8 if len(chart.panels) > 3 else 1)
            size, share = chart.options.get("size"), (layout.share_x, layout.share_y)
            axes, area = sheet.new_figure(
                len(chart.panels), chart.panels_across, height, size, share
            )
        else:
            axes = [ax]
            sheet.annotate(ax)
        for panel, each in zip(chart.panels, axes, strict=True):
            paint(each, panel)
        for panel, each in zip(chart.panels, axes, strict=True):  # Shared limits are now known.
            _finish(chart, layout, each, panel)
            if ticks:
                ticks(each, panel)
            _limit(chart, each)
        figure = files.figure_of(axes[0])
        if ax is None:
            shared = (layout.xlabel, layout.ylabel) if len(axes) > 1 else None
            page.fit_panels(figure, area, shared)
    alt = _alt_text(chart, layout, title)
    files.remember(figure, chart.kind, {**chart.own, **chart.options}, chart.batches, alt)
    return axes[0]


def _alt_text(chart: Chart, layout: Layout, title: str) -> str:
    """The finding first, then its numbers."""
    panels = chart.panels if len(chart.panels) > 1 else ()
    found = [f"{panel}: {layout.findings[panel]}." for panel in panels if panel in layout.findings]
    return " ".join(filter(None, [f"{title}.", *found, layout.alt, chart.counts()]))


def _page(chart: Chart, layout: Layout, title: str) -> page.Page:
    legend = {}
    if mark := layout.legend:
        names = layout.names or chart.usable_names
        legend = {name: chart.pens[name].sample(mark, chart.theme) for name in names}
    own = chart.options.get("title")
    caption = f"{chart.counts()} {layout.key}".strip()
    if own is not None and chart.doubt:
        caption = f"Note that {chart.doubt}. {caption}"
    return page.Page(title if own is None else own, caption, legend, chart.theme)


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
        ax.set(xlabel=layout.xlabel, ylabel=wrapped(layout.ylabel, 2.9, TEXT))
    else:
        finding = layout.findings.get(panel)
        title = chart.title_of(panel) + (f": {finding}" if finding else "")
        ax.set_title(wrapped(title, chart.panel_width - 0.6, TEXT, lines=3), loc="left")


def _limit(chart: Chart, ax: Axes) -> None:
    if xlim := chart.options.get("xlim"):
        ax.set_xlim(*xlim)
    if ylim := chart.options.get("ylim"):
        ax.set_ylim(*ylim)
