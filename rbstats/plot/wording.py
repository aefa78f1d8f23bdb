"""Titles that state what a figure shows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from rbstats.analysis.compare.comparison import Comparison
from rbstats.analysis.compare.wording import size_in_words, verdict_word
from rbstats.plot.axis import Scale

_MOST_NAMED = 3


def values_title(what: str, values: Mapping[str, float], scale: Scale) -> str:
    """``Median request time: 152 ms for glibc, 141 ms for jemalloc``. It names no winner."""
    known = {name: value for name, value in values.items() if np.isfinite(value)}
    if not known:
        return what
    if len(known) <= _MOST_NAMED:
        return f"{what}: " + ", ".join(f"{scale.spell(v)} for {name}" for name, v in known.items())
    ends = (min(known, key=known.__getitem__), max(known, key=known.__getitem__))
    return "{}: from {} to {}".format(what, *(f"{scale.spell(known[n])} for {n}" for n in ends))


def verdict_title(comparison: Comparison) -> str:
    title = f"{comparison.sides.title}: {verdict_word(comparison)}"
    if comparison.primary and comparison.verdict in ("better", "worse"):
        title += f", {size_in_words(comparison.primary.change)}"
    return title
