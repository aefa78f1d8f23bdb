"""The house style: two themes, and the colour, marker and dashes of each variant."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, is_color_like, to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from rbstats.errors import UsageError
from rbstats.model.labels import natural_key
from rbstats.phrases import listing, option

Mark = Literal["line", "dot", "bar"]

FONT = "DejaVu Sans"  # It ships with matplotlib, so every machine draws the same letters.
TEXT, SMALL, TITLE = 10.0, 9.0, 12.5  # Points.

_MARKERS = "osD^v<p>"  # No cross: that marks a rejected run.
_DASHES = ("-", "--", ":", "-.")
_HATCHES = ("", "////", "....", "xxxx")
_FIRST_CHOICES = 4  # The colours that a name may pick; the rest are for figures with more variants.
_MOST_SHADES = 5  # More steps of one scale are too alike without dashes.


@dataclass(frozen=True)
class Theme:
    paper: str
    ink: str
    muted: str
    grid: str
    palette: Sequence[str]
    shades: Sequence[str]  # A scale for what is in order, from the first to the last.

    def applied(self) -> AbstractContextManager[None]:
        """Matplotlib's defaults and ours, whatever the user's settings, until the block ends."""
        own = {
            "figure.facecolor": self.paper,
            "axes.axisbelow": True,
            "axes.facecolor": self.paper,
            "axes.grid": True,
            "axes.edgecolor": self.muted,
            "axes.labelcolor": self.ink,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": TEXT,
            "font.family": FONT,
            "font.size": TEXT,
            "grid.color": self.grid,
            "hatch.color": self.paper,
            "legend.columnspacing": 1.4,
            "legend.frameon": False,
            "lines.linewidth": 1.8,
            "lines.solid_capstyle": "round",
            "text.color": self.ink,
            "text.parse_math": False,
            "xtick.bottom": False,
            "ytick.left": False,
            "xtick.color": self.ink,
            "ytick.color": self.ink,
            "xtick.labelsize": SMALL,
            "ytick.labelsize": SMALL,
            "svg.hashsalt": "rbstats",
            "pdf.fonttype": 42,
        }
        styles: list[Any] = ["default", own]
        return matplotlib.style.context(styles)


# Any two colours of a palette stay apart for readers who cannot tell red from green, and a scale
# runs from little contrast with the paper to much. The tests simulate both.
THEMES = {
    "light": Theme(
        "#ffffff", "#1f2328", "#656d76", "#e4e7eb",
        palette=("#2570e0", "#eb9800", "#25b5ab", "#55166b", "#a33413", "#9ccbff"),
        shades=("#a5cd3c", "#2fab84", "#24799b", "#34449a", "#2a0a4a"),
    ),
    "dark": Theme(
        "#0d1117", "#e6edf3", "#9ba4ae", "#2a3038",
        palette=("#3d73f5", "#f5b81f", "#169a7c", "#dcd2ff", "#b23a1a", "#fffbd0"),
        shades=("#5b3fc4", "#2f80bd", "#25ae9c", "#7fd35f", "#fdf06a"),
    ),
}  # fmt: skip


def theme_named(name: str) -> Theme:
    if name not in THEMES:
        raise UsageError(f"{option('theme', name)} is unknown. Use light or dark.")
    return THEMES[name]


@cache
def dark_counterparts() -> Mapping[str, str]:
    """For each colour that a light figure can have, the one in its place in a dark figure."""
    light, dark = (
        [x.paper, x.ink, x.muted, x.grid, *x.palette, *_steps(x, 256)] for x in THEMES.values()
    )
    return dict(zip(light, dark, strict=True))


def _steps(theme: Theme, count: int) -> list[str]:
    scale = LinearSegmentedColormap.from_list("shades", theme.shades, N=256)
    return [to_hex(color) for color in scale(np.linspace(0, 1, count))]


@dataclass(frozen=True)
class Pen:
    color: str
    marker: str
    dashes: Any
    hatch: str

    def line(self, ax: Axes, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        ax.plot(x, y, **{"color": self.color, "ls": self.dashes, **style})

    def dots(self, ax: Axes, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        self.line(ax, x, y, **{"ls": "", "marker": self.marker, **style})

    def sample(self, mark: Mark, theme: Theme) -> Artist:
        """For the legend."""
        if mark == "bar":
            return Patch(fc=self.color, ec=theme.paper, hatch=self.hatch)
        if mark == "dot":
            return Line2D([], [], color=self.color, marker=self.marker, linestyle="")
        return Line2D([], [], color=self.color, linestyle=self.dashes, linewidth=2.2)


def pens_for(names: Sequence[str], theme: Theme, colors: Mapping[str, str]) -> dict[str, Pen]:
    """A pen for each name, with the user's ``colors`` in place of ours.

    Names get the steps of one scale if there are three or more that differ only in their
    numbers, as Ruby 2.7, Ruby 3.1 and Ruby 3.4 do.
    """
    names = list(dict.fromkeys(names))
    for name, color in colors.items():
        if name not in names or not is_color_like(color):
            raise UsageError(
                f"{option('colors', {name: color})}: give one of {listing(names)} a colour such "
                "as '#0072b2'."
            )
    steps = [name for name in names if name != "control"]  # A control is no step of a scale.
    if len(steps) > 2 and len({re.sub(r"\d+(\.\d+)*", "0", name) for name in steps}) == 1:
        pens = _shaded(sorted(steps, key=natural_key), theme)
        pens["control"] = replace(pens[steps[0]], color=theme.muted)
    else:
        pens = _distinct(names, theme)
    return {name: replace(pens[name], color=colors.get(name, pens[name].color)) for name in names}


def _shaded(names: Sequence[str], theme: Theme) -> dict[str, Pen]:
    styles = min(-(-len(names) // _MOST_SHADES), len(_DASHES))
    colors = _steps(theme, len(names))
    return {name: _pen(colors[index], index, index % styles) for index, name in enumerate(names)}


def _distinct(names: Sequence[str], theme: Theme) -> dict[str, Pen]:
    """A name picks its own colour, so that it keeps it from one figure to the next.

    Where two pick the same, the later in the alphabet takes the first free one. When the colours
    run out they come round again, with dashes and hatching.
    """
    owners: dict[int, str] = {}
    for name in sorted(names):
        pick = hashlib.sha256(name.encode(errors="replace")).digest()[0] % _FIRST_CHOICES
        owners.setdefault(pick, name)
    free = (slot for slot in range(len(names)) if slot not in owners)
    for name in sorted(set(names) - set(owners.values())):
        owners[next(free)] = name
    count = len(theme.palette)
    return {n: _pen(theme.palette[slot % count], slot, slot // count) for slot, n in owners.items()}


def _pen(color: str, marker: int, style: int) -> Pen:
    style %= len(_DASHES)
    return Pen(color, _MARKERS[marker % len(_MARKERS)], _DASHES[style], _HATCHES[style])
