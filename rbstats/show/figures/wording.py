"""Titles and alt texts that state what a figure shows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rbstats.analysis.compare.change import DECIDED, Change
from rbstats.analysis.compare.result import Comparison
from rbstats.analysis.compare.sides import baseline_title
from rbstats.model import numbers
from rbstats.show.figures.axis import Scale
from rbstats.show.words import verdicts
from rbstats.show.words.verdicts import in_figures, interval_in_figures, verdict_word

MOST_NAMED = 3
_MOST_SENTENCES = 12
_LONGEST = 80  # Characters, beyond which the legend alone gives the names.


def values_title(what: str, values: Mapping[str, float], scale: Scale) -> str:
    """``Median request time: 152 ms for glibc, 141 ms for jemalloc``. It names no winner."""
    known = {name: value for name, value in values.items() if np.isfinite(value)}
    if not known:
        return what
    low, high = min(known, key=known.__getitem__), max(known, key=known.__getitem__)
    spelled = {name: f"{scale.spell(value)} for {name}" for name, value in known.items()}
    full = ", ".join(spelled.values())
    if len(known) > MOST_NAMED:
        full = f"from {spelled[low]} to {spelled[high]}"
    brief = " to ".join(dict.fromkeys(scale.spell(known[name]) for name in (low, high)))
    return f"{what}: {full if len(full) <= _LONGEST else brief}"


def verdict_title(comparisons: Sequence[Comparison]) -> str:
    """It names the metric, as another may have moved where this one did not."""
    first, metric = comparisons[0], comparisons[0].metric.name
    against = baseline_title(each.baseline for each in comparisons)
    if all(each.unlike for each in comparisons):
        return not_comparable(first)
    if not any(each.primary for each in comparisons):
        return f"The change in {metric} from {against} could not be tested"
    if first.metric.direction is None:  # Then nothing is better or worse.
        if len(comparisons) == 1 and first.primary:
            return f"{first.sides.title}: {verdicts.size_in_words(first.primary)}"
        return f"The change in {metric} from {against}"
    finding = verdicts.title(comparisons, first.criteria)
    return finding if metric in finding else f"{finding} ({metric})"


def not_comparable(comparison: Comparison) -> str:
    cause = verdicts.doubt_in_words(comparison.unlike[0])
    return f"{comparison.candidate} and {comparison.baseline} cannot be compared: {cause}"


def change_and_verdict(change: Change | None, *, only_sure: bool = False, gap: str = "  ") -> str:
    """``+96.0%  worse``, to stand beside a row."""
    if change is None:
        return "not tested"
    verdict = "" if only_sure and change.verdict not in DECIDED else change.verdict or ""
    return f"{in_figures(change)}{gap}{verdict.replace('-', ' ')}".rstrip()


def comparison_in_words(comparison: Comparison) -> str:
    """For alt text: the two medians, the change and its interval, and the verdict."""
    if (change := comparison.primary) is None:
        return f"{comparison.sides.title} could not be tested"
    old, new = (
        numbers.quantity(median, change.definition.unit)
        for median in (change.baseline_median, change.candidate_median)
    )
    ends = "" if change.difference_low is None else f" ({interval_in_figures(change)})"
    return (
        f"{comparison.sides.title}: {change.metric} is {new} against {old}, a change of "
        f"{in_figures(change)}{ends}, {verdict_word(comparison).replace('-', ' ')}"
    )


def in_panel(name: str, panel: str) -> str:
    return f"{name} ({panel})" if panel else name


def as_alt(sentences: Iterable[str]) -> str:
    """The first of them, as many as a listener can bear."""
    every = list(sentences)
    left = len(every) - _MOST_SENTENCES
    more = [f"The figure shows {left} more"] if left > 0 else []
    return " ".join(f"{each}." for each in [*every[:_MOST_SENTENCES], *more])
