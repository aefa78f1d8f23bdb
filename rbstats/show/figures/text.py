"""Fitting text to a width.

Matplotlib wraps only at spaces and only as it draws. A figure's height depends on its lines, and
a long name has no spaces.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, takewhile

from matplotlib.font_manager import FontProperties, findfont, get_font

from rbstats.phrases import printable
from rbstats.show.figures.style import FONT, SMALL


@cache
def _ems(letter: str, bold: bool) -> float:
    font = get_font(findfont(FontProperties(family=FONT, weight="bold" if bold else "normal")))
    font.set_size(100, 72)
    return font.load_glyph(font.get_char_index(ord(letter))).linearHoriAdvance / 2**16 / 100


def width_of(text: str, size: float = SMALL, bold: bool = False) -> float:
    """In inches, of the widest line."""
    return max(sum(_ems(letter, bold) for letter in line) for line in text.split("\n")) * size / 71


def wrapped(
    text: str, inches: float, size: float = SMALL, *, bold: bool = False, lines: int = 1
) -> str:
    """What is too long for its lines loses its middle, as names often differ only at their ends."""

    def fitting(text: str, share: float = 1) -> int:
        ends = list(accumulate(width_of(letter, size, bold) for letter in text[:400]))
        return max(bisect(ends, inches * share), 1)

    rest = printable(text)
    done: list[str] = []
    while len(done) < lines - 1 and (fits := fitting(rest)) < len(rest):
        # At a space if that fills half of the line, or else after punctuation.
        at_space = rf".{{{fits // 2},{fits}}}(?<!=) (?!=)"  # "p = 0.04" stays whole.
        cut = re.match(rf"{at_space}|.{{{fits // 3},{fits - 1}}}[-_/#: ]", rest)
        done.append(rest[: cut.end() if cut else fits])
        rest = rest.removeprefix(done[-1])
    if fitting(rest) < len(rest):
        rest = f"{rest[: fitting(rest, 0.33)]}\u2026{rest[-fitting(rest[::-1], 0.55) :]}"
    return "\n".join(line.strip() for line in [*done, rest])


def told_apart(
    names: Sequence[str], inches: float, size: float = SMALL, *, lines: int = 1
) -> list[str]:
    """Each name wrapped. Those that would then look alike keep the part in which they differ."""
    labels = {name: wrapped(name, inches, size, lines=lines) for name in names}
    for label in set(labels.values()):
        if len(alike := [name for name in labels if labels[name] == label]) > 1:
            start = max(_shared(alike) - 2, 0)
            end = max(_shared([name[::-1] for name in alike]) - 2, 0)
            for name in alike:
                own = name[start : max(len(name) - end, start + 4)]
                marked = "\u2026" * bool(start) + own + "\u2026" * bool(end)
                labels[name] = wrapped(marked, inches, size, lines=lines)
    return [labels[name] for name in names]


def _shared(names: Sequence[str]) -> int:
    """The length of what they all begin with."""
    return len([*takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))])
