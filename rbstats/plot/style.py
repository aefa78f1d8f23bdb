"""The house style: two themes, and how each variant is drawn."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib.style
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.colors import is_color_like
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from rbstats.errors import UsageError
from rbstats.phrases import listing

Mark = Literal["line", "dot", "bar"]

FONT = "DejaVu Sans"  # It ships with matplotlib, so every machine draws the same letters.
TEXT, SMALL, TITLE = 10.0, 9.0, 12.5  # Points.

_MARKERS = "osD^v<p>"  # No cross: that marks a rejected run.
_DASHES = ("-", "--", ":", "-.")
_HATCHES = ("", "////", "....", "xxxx")


@dataclass(frozen=True)
class Theme:
    paper: str
    ink: str
    muted: str
    grid: str
    palette: Sequence[str]

    def applied(self) -> AbstractContextManager[None]:
        """Matplotlib's defaults and ours, whatever the user's settings, until the block ends."""
        own = {
            "figure.facecolor": self.paper,
            "axes.facecolor": self.paper,
            "axes.edgecolor": self.muted,
            "axes.labelcolor": self.ink,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": TEXT,
            "font.family": FONT,
            "font.size": TEXT,
            "grid.color": self.grid,
            "hatch.color": self.paper,
            "legend.frameon": False,
            "lines.linewidth": 1.8,
            "text.color": self.ink,
            "text.parse_math": False,
            "xtick.color": self.ink,
            "ytick.color": self.ink,
            "xtick.labelsize": SMALL,
            "ytick.labelsize": SMALL,
            "svg.hashsalt": "rbstats",
            "pdf.fonttype": 42,
        }
        styles: list[Any] = ["default", sns.axes_style("whitegrid"), own]
        return matplotlib.style.context(styles)


# Six colours after Okabe and Ito's palette for colour-blind readers, and two that differ from them
# in lightness.
THEMES = {
    "light": Theme(
        "#ffffff", "#1f2328", "#656d76", "#e4e7eb",
        ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#332288", "#772211"),
    ),
    "dark": Theme(
        "#0d1117", "#e6edf3", "#9ba4ae", "#2a3038",
        ("#2f81f7", "#e8590c", "#12a37f", "#d98cc0", "#8fd8ff", "#f2b824", "#ddddcc", "#aa4499"),
    ),
}  # fmt: skip


def theme_named(name: str) -> Theme:
    if name not in THEMES:
        raise UsageError(f"--theme {name} is unknown. Use light or dark.")
    return THEMES[name]


@dataclass(frozen=True)
class Pen:
    color: str
    marker: str
    dashes: Any
    hatch: str

    def sample(self, mark: Mark, theme: Theme) -> Artist:
        """For the legend."""
        if mark == "bar":
            return Patch(fc=self.color, ec=theme.paper, hatch=self.hatch)
        if mark == "dot":
            return Line2D([], [], color=self.color, marker=self.marker, linestyle="")
        return Line2D([], [], color=self.color, linestyle=self.dashes, linewidth=2.2)


def pens_for(names: Sequence[str], theme: Theme, colors: Mapping[str, str]) -> dict[str, Pen]:
    """A name picks its own colour, so that it keeps it from one figure to the next.

    Where two pick the same, the later in the alphabet takes the next free one. Past eight
    variants the colours come round again, with dashes and hatching.
    """
    for name, color in colors.items():
        if name not in names or not is_color_like(color):
            raise UsageError(
                f"--color {name}={color}: give one of {listing(names)} a colour such as '#0072b2'."
            )
    count, distinct = len(theme.palette), sorted(set(names))
    wanted = {n: hashlib.sha256(n.encode(errors="replace")).digest()[0] % count for n in distinct}
    owners = {slot: name for name, slot in reversed(wanted.items())}
    for name in distinct:
        if owners[wanted[name]] != name:
            laps = range(len(distinct) // count + 1)
            slots = (lap * count + (wanted[name] + i) % count for lap in laps for i in range(count))
            owners[next(slot for slot in slots if slot not in owners)] = name
    return {
        name: Pen(
            colors.get(name, theme.palette[slot % count]),
            _MARKERS[(slot + slot // count) % count],
            _DASHES[slot // count % len(_DASHES)],
            _HATCHES[slot // count % len(_HATCHES)],
        )
        for slot, name in owners.items()
    }
