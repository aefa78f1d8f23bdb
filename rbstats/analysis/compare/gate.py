"""``--fail-if-worse``: a comparison as a pass or a failure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rbstats.analysis.compare.comparison import Comparison
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.options import Standard
from rbstats.render.numbers import percent
from rbstats.stats.diagnostics import fisher_exact
from rbstats.stats.significance import significant

Status = Literal["failed", "undecided", "passed"]
_WORST_FIRST: tuple[Status, ...] = ("failed", "undecided", "passed")


@dataclass(frozen=True)
class Gate:
    threshold: float
    status: Status
    reason: str


def rejection_gap(sides: Sides) -> tuple[float, float]:
    """The candidate's share of rejected runs less the baseline's, and Fisher's p for that."""
    (old, old_size), (new, new_size) = ((b.rejected_count, len(b.members)) for b in sides.both)
    return new / new_size - old / old_size, fisher_exact(old, old_size, new, new_size)


def apply_gate(comparisons: Sequence[Comparison], threshold: float, standard: Standard) -> Gate:
    """The worst outcome among the comparisons."""
    gaps = [rejection_gap(comparison.sides) for comparison in comparisons]
    outcomes = []
    for comparison, (gap, p) in zip(comparisons, gaps, strict=True):
        status, reason = _outcome(comparison, threshold, standard)
        if gap > 0 and significant(p, standard.alpha):
            status, reason = "failed", "significantly more of the candidate's runs were rejected"
        if len(comparisons) > 1:
            where = "every comparison" if status == "passed" else comparison.sides.title
            reason = f"in {where}, {reason}"
        outcomes.append(Gate(threshold, status, reason))
    return min(outcomes, key=lambda gate: _WORST_FIRST.index(gate.status))


def _outcome(comparison: Comparison, threshold: float, standard: Standard) -> tuple[Status, str]:
    if comparison.primary is None:
        return "undecided", f"{comparison.metric.name} could not be tested"
    change = comparison.primary.change
    bounds = change.relative_bounds()
    if bounds is None or comparison.verdict == "too-few-runs":
        return "undecided", "there are too few runs"
    least, most = bounds if change.metric.direction == "lower" else (-bounds[1], -bounds[0])
    # Rounded timings can give a narrow interval around a value that is a whole step out.
    slack = change.rounding if change.rounding >= min(threshold, standard.margin) else 0.0
    if least - slack > threshold + 1e-12:
        return "failed", f"the whole interval is more than {percent(threshold)} worse"
    if most + slack <= threshold + 1e-12:
        return "passed", f"the interval rules out a change more than {percent(threshold)} worse"
    allowing = ", allowing for the format's rounding," if slack else ""
    return "undecided", f"the interval{allowing} includes a change {percent(threshold)} worse"
