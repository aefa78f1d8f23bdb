"""What every kind of figure does to its scene: lay out the page, and finish each panel."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from matplotlib.axes import Axes

from rbstats.errors import UsageError
from rbstats.plot import files, page
from rbstats.plot.axis import Which, axis_of, plain_ticks
from rbstats.plot.scene import Scene
from rbstats.plot.style import TEXT, Mark
from rbstats.plot.text import wrapped

Paint = Callable[[Axes, str], None]
"""Draws on the ``Axes`` of the panel of that name."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The words around a kind's panels, and how those are set out."""

    title: str
    xlabel: str
    ylabel: str = ""
    key: str  # What the marks mean.
    findings: Mapping[str, str] = field(default_factory=dict)  # For the panels' own titles.
    legend: Mark | None = None
    names: Sequence[str] = ()  # Those in the legend; by default, the batches with a usable run.
    values: Which | None = None  # The axis that may have a log scale.
    log: bool = False
    height: float = 3.5
    share_x: bool = True
    share_y: bool = True


def draw(
    scene: Scene, ax: Axes | None, layout: Layout, paint: Paint, ticks: Paint | None = None
) -> Axes:
    """``paint`` draws a panel's data; ``ticks`` may then replace its plain ticks."""
    if ax is not None and len(scene.panels) > 1:
        raise UsageError("per draws several panels, and ax is one. Leave one of them out.")
    if scene.options.get("log") and layout.values is None:
        raise UsageError(f"a {scene.kind} figure is read from zero. Leave out --log.")
    title = layout.title + (f", for each {scene.per}" if len(scene.panels) > 1 else "")
    page.wake_pyplot()
    with scene.theme.applied():
        sheet = _page(scene, layout, title)
        if ax is None:
            height = layout.height * (0.8 if len(scene.panels) > 3 else 1)
            size, share = scene.options.get("size"), (layout.share_x, layout.share_y)
            axes, area = sheet.new_figure(len(scene.panels), height, size, share)
        else:
            axes = [ax]
            sheet.annotate(ax)
        for panel, each in zip(scene.panels, axes, strict=True):
            paint(each, panel)
        for panel, each in zip(scene.panels, axes, strict=True):  # Shared limits are now known.
            _finish(scene, layout, each, panel)
            if ticks:
                ticks(each, panel)
            _limit(scene, each)
        figure = files.figure_of(axes[0])
        if ax is None:
            shared = (layout.xlabel, layout.ylabel) if len(axes) > 1 else None
            page.fit_panels(figure, area, shared)
    alt = f"{title}. {layout.ylabel or 'Rows'} against {layout.xlabel}. {sheet.caption}"
    files.remember(figure, scene.kind, {**scene.own, **scene.options}, scene.batches, alt)
    return axes[0]


def _page(scene: Scene, layout: Layout, title: str) -> page.Page:
    legend = {}
    if mark := layout.legend:
        names = layout.names or scene.usable_names
        legend = {name: scene.pens[name].sample(mark, scene.theme) for name in names}
    own = scene.options.get("title")
    caption = f"{scene.counts()} {layout.key}".strip()
    return page.Page(title if own is None else own, caption, legend, scene.theme)


def _finish(scene: Scene, layout: Layout, ax: Axes, panel: str) -> None:
    log = layout.log if (own := scene.options.get("log")) is None else own
    if log and layout.values:
        if axis_of(ax, layout.values).get_data_interval()[1] <= 0:
            raise UsageError("a log scale needs values above zero. Leave out --log.")
        (ax.set_xscale if layout.values == "x" else ax.set_yscale)("log")
    _limit(scene, ax)
    for which in ("x", "y"):
        plain_ticks(ax, which, narrow=scene.panel_width < 4)
    if len(scene.panels) == 1:
        ax.set(xlabel=layout.xlabel, ylabel=wrapped(layout.ylabel, 2.9, TEXT))
    else:
        finding = layout.findings.get(panel)
        title = f"{panel}: {finding}" if finding else panel
        ax.set_title(wrapped(title, scene.panel_width - 0.6, TEXT, lines=3), loc="left")


def _limit(scene: Scene, ax: Axes) -> None:
    if xlim := scene.options.get("xlim"):
        ax.set_xlim(*xlim)
    if ylim := scene.options.get("ylim"):
        ax.set_ylim(*ylim)
