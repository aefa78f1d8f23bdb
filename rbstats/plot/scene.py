"""What every kind of figure does: arrange its inputs, make its panels, and finish them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, cast

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from rbstats.analysis.inputs import Arranged, Input, Selection, arrange
from rbstats.analysis.result import run_counts
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs, implied_per
from rbstats.model.labels import NO_VALUE, find_label, group_runs, natural_key
from rbstats.phrases import listing
from rbstats.plot import files, page
from rbstats.plot.axis import Which, axis_of, plain_ticks
from rbstats.plot.style import TEXT, pens_for, theme_named
from rbstats.plot.text import wrapped
from rbstats.screening import require_runs

_MOST_PANELS = 24
_MOST_WITH_BANDS = 6


class Options(Selection, total=False):
    """The options of every figure."""

    title: str | None
    size: tuple[float, float] | None
    xlim: tuple[float | None, float | None] | None
    ylim: tuple[float | None, float | None] | None
    log: bool | None
    theme: Literal["light", "dark"]
    colors: Mapping[str, str] | None


@dataclass(frozen=True)
class Frame:
    """How a kind's panels are labelled. ``values`` is the axis that ``log`` applies to."""

    title: str
    xlabel: str
    ylabel: str
    values: Which | None
    key: str = ""  # What the marks mean.
    log: bool = False
    legend: Mapping[str, Artist] = field(default_factory=dict)
    height: float = 3.5
    findings: Mapping[str, str] = field(default_factory=dict)  # For the panels' own titles.
    share: tuple[bool, bool] = (True, True)


Paint = Callable[[Axes, str], None]


class Scene:
    """``panels`` holds each panel's batches under its name, which is empty if there is one."""

    def __init__(
        self,
        kind: str,
        inputs: Sequence[Input],
        options: Options,
        own: Mapping[str, Any],
        *,
        panelled: bool = True,
    ) -> None:
        if unknown := set(options) - set(Options.__annotations__):
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        selection = {k: v for k, v in options.items() if k in Selection.__annotations__}
        per, metric = own.get("per"), own.get("metric") or ""
        self.arranged = arrange(inputs, cast(Selection, selection), per=per, metric=metric)
        self.batches = self.arranged.batches
        if not any(batch.kept for batch in self.batches) and kind != "runs":
            require_runs(self.batches)
        self.theme = theme_named(options.get("theme", "light"))
        self.panels = _panels(self.batches, per) if panelled else {"": self.batches}
        self._kind, self._options, self._own = kind, options, own
        self.name_pens([batch.name for batch in self.batches])
        _check_sizes(options)

    def name_pens(self, names: Sequence[str]) -> None:
        self.pens = pens_for(names, self.theme, self._options.get("colors") or {})

    @property
    def panel_width(self) -> float:
        width = (self._options.get("size") or [page.WIDTH])[0]
        return width / page.panel_grid(len(self.panels))[1]

    @property
    def crowded(self) -> bool:
        """Whether bands would only muddy one another."""
        return len(self.batches) > _MOST_WITH_BANDS

    def usable(self, panel: str) -> list[Batch]:
        return [batch for batch in self.panels[panel] if batch.kept]

    def inputs_of(self, panel: str) -> Arranged:
        """A panel's batches as the input of an analysis, which will not arrange them again."""
        return Arranged(self.usable(panel) or list(self.panels[panel]), [], self.arranged.by)

    def keys(
        self, mark: Literal["line", "dot", "bar"], names: Sequence[str] = ()
    ) -> dict[str, Artist]:
        """The legend: by default, of every batch that has a usable run."""
        found: dict[str, Artist] = {}
        for name in names or [batch.name for batch in self.batches if batch.kept]:
            pen = self.pens[name]
            if mark == "bar":
                found[name] = Patch(fc=pen.color, ec=self.theme.paper, hatch=pen.hatch)
            elif mark == "dot":
                found[name] = Line2D([], [], color=pen.color, marker=pen.marker, linestyle="")
            else:
                found[name] = Line2D([], [], color=pen.color, linestyle=pen.dashes, linewidth=2.2)
        return found

    def draw(
        self, ax: Axes | None, frame: Callable[[], Frame], paint: Paint, ticks: Paint | None = None
    ) -> Axes:
        """``paint`` draws a panel's data; ``ticks`` may then replace its plain ticks."""
        if ax is not None and len(self.panels) > 1:
            raise UsageError("per draws several panels, and ax is one. Leave one of them out.")
        page.wake_pyplot()
        with self.theme.applied():
            made = frame()
            if self._options.get("log") and made.values is None:
                raise UsageError(f"a {self._kind} figure is read from zero. Leave out --log.")
            if len(self.panels) > 1:
                per = self._own.get("per") or "benchmark"
                made = replace(made, title=f"{made.title}, for each {per}")
            title = made.title if (own := self._options.get("title")) is None else own
            sheet = page.Page(
                title, f"{self._counts()} {made.key}".strip(), made.legend, self.theme
            )
            if ax is None:
                height = made.height * (0.8 if len(self.panels) > 3 else 1)
                size = self._options.get("size")
                axes, area = sheet.new_figure(len(self.panels), height, size, made.share)
            else:
                axes = [ax]
                sheet.annotate(ax)
            for panel, each in zip(self.panels, axes, strict=True):
                paint(each, panel)
            for panel, each in zip(self.panels, axes, strict=True):
                self._finish(each, panel, made)
                if ticks:
                    ticks(each, panel)
                self._limit(each)
            figure = files.figure_of(axes[0])
            if ax is None:
                self._label_the_page(figure, axes, area, made)
        alt = f"{made.title}. {made.ylabel or 'Rows'} against {made.xlabel}. {sheet.caption}"
        files.remember(figure, self._kind, {**self._own, **self._options}, self.batches, alt)
        return axes[0]

    def _finish(self, ax: Axes, panel: str, frame: Frame) -> None:
        log = frame.log if (own := self._options.get("log")) is None else own
        if log and frame.values:
            if axis_of(ax, frame.values).get_data_interval()[1] <= 0:
                raise UsageError("a log scale needs values above zero. Leave out --log.")
            (ax.set_xscale if frame.values == "x" else ax.set_yscale)("log")
        self._limit(ax)
        for which in ("x", "y"):
            plain_ticks(ax, which, narrow=self.panel_width < 4)
        if len(self.panels) == 1:
            ax.set(xlabel=frame.xlabel, ylabel=wrapped(frame.ylabel, 2.9, TEXT))
        else:
            finding = frame.findings.get(panel)
            title = f"{panel}: {finding}" if finding else panel
            ax.set_title(wrapped(title, self.panel_width - 0.6, TEXT, lines=3), loc="left")

    def _limit(self, ax: Axes) -> None:
        if xlim := self._options.get("xlim"):
            ax.set_xlim(*xlim)
        if ylim := self._options.get("ylim"):
            ax.set_ylim(*ylim)

    def _label_the_page(
        self, figure: Figure, axes: Sequence[Axes], area: Sequence[float], frame: Frame
    ) -> None:
        """Several panels share one label for each axis."""
        left, bottom, right, top = area
        width, height = figure.get_size_inches()
        if len(axes) > 1:
            figure.text(0.53, bottom + 0.08 / height, frame.xlabel, ha="center", va="bottom")
            bottom += 0.2 / height
            if frame.ylabel:
                label = wrapped(frame.ylabel, (top - bottom) * height, TEXT, lines=2)
                middle = (bottom + top) / 2
                figure.text(0.1 / width, middle, label, rotation=90, va="center", ma="center")
                left += 0.19 * (label.count("\n") + 1) / width
        figure.tight_layout(rect=(left, bottom, right, top))

    def _counts(self) -> str:
        rejected = [
            f"{batch.rejected_count} of {batch.name}"
            for batch in self.batches
            if batch.rejected_count
        ]
        reasons = {r.rejection.reason for b in self.batches for r in b.members if r.rejection}
        why = f" ({listing(rejected, 3)}: {listing(sorted(reasons))})" if rejected else ""
        panels = [batch for batches in self.panels.values() for batch in batches]
        return f"{run_counts(panels, self.batches)}{why}."


def _panels(batches: Sequence[Batch], per: str | None) -> dict[str, Sequence[Batch]]:
    if per is None and implied_per(batches) is None:
        return {"": batches}
    label = find_label(all_runs(batches), per or "benchmark")
    found: dict[str, list[Batch]] = {}
    for batch in batches:
        for (value,), runs in group_runs(batch.members, [label]).items():
            found.setdefault(value or NO_VALUE, []).append(batch.holding(runs))
    if len(found) > _MOST_PANELS:
        raise UsageError(
            f"{label} has {len(found)} values, and a figure has room for {_MOST_PANELS} panels. "
            f"Choose some with --where {label}=A,B."
        )
    return {f"{label} {value}": found[value] for value in sorted(found, key=natural_key)}


def _check_sizes(options: Options) -> None:
    if (size := options.get("size")) and not (len(size) == 2 and all(2 <= x <= 50 for x in size)):
        raise UsageError("--size is a width and a height, from 2 to 50 inches, as in 7x4.5.")
    for flag, limits in (("xlim", options.get("xlim")), ("ylim", options.get("ylim"))):
        ends = [end for end in limits or () if end is not None]
        if not all(map(math.isfinite, ends)) or (len(ends) == 2 and ends[0] >= ends[1]):
            raise UsageError(f"--{flag} is a low end, then a higher one, as in 0,250.")
