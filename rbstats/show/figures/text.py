"""Fitting text to a width."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from rbstats.phrases import printable
from rbstats.show.figures.style import FONT

_LONGEST = 400  # Characters; more never fit.


@lru_cache(maxsize=4096)
def width_of(text: str, size: float, bold: bool = False) -> float:
    """In inches, of the widest line."""
    weight: Literal["bold", "normal"] = "bold" if bold else "normal"
    font = FontProperties(family=FONT, size=size, weight=weight)
    lines = (text_to_path.get_text_width_height_descent(x, font, False) for x in text.split("\n"))
    return max(float(line[0]) for line in lines) / 72 * 1.03  # Hinting widens it a little.


def wrapped(text: str, inches: float, size: float, *, bold: bool = False, lines: int = 3) -> str:
    """Broken at spaces where it can be. What is too long loses its middle, since names often
    differ only at their ends.
    """
    rest = printable(text)
    done: list[str] = []
    while len(done) < lines - 1 and (fits := _fitting(rest, inches, size, bold)) < len(rest):
        cut = max(rest.rfind(" ", 0, fits + 1), *(rest.rfind(c, 0, fits) + 1 for c in "-_/#:"))
        space = rest.rfind(" ", 0, fits + 1)
        cut = space if space > fits / 2 else cut if cut > fits / 3 else fits
        done.append(rest[:cut])
        rest = rest[cut:].lstrip()
    if _fitting(rest, inches, size, bold) < len(rest):
        half = _fitting(rest[::-1], inches * 0.55, size, bold)
        rest = f"{rest[: _fitting(rest, inches * 0.33, size, bold)]}\u2026{rest[-half:]}"
    return "\n".join([*done, rest])


def _fitting(text: str, inches: float, size: float, bold: bool) -> int:
    """How many of the first characters fit; at least one, unless there is none."""
    if len(text) <= _LONGEST and width_of(text, size, bold) <= inches:
        return len(text)
    low, high = 1, min(len(text), _LONGEST)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (
            (middle, high) if width_of(text[:middle], size, bold) <= inches else (low, middle)
        )
    return low


def height_of(text: str, size: float) -> float:
    return (text.count("\n") + 1) * size * 1.22 / 72
