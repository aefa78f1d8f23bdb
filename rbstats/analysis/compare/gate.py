"""What the gate of a history still uses."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from rbstats.analysis.result import Entry
from rbstats.model.findings import Finding
from rbstats.model.metrics import Metric
from rbstats.phrases import listing


@dataclass(frozen=True, eq=False, repr=False)
class Gate(Entry):
    threshold: float
    status: str
    reason: str

    @property
    def is_only_wide(self) -> bool:
        return self.status == "undecided"


@dataclass(frozen=True)
class Doubt:
    summary: str
    note: Finding
    fails: bool = False


def out_of_reach(limits: Iterable[tuple[Metric, float]]) -> str:
    """A time can grow by 100%, but a rate that halves has fallen by only 50%."""
    names = {each.name: None for each, share in limits if each.direction == "higher" and share >= 1}
    advice = "cannot fall by more than 100%, so its limit tests nothing (half the speed is 50%)"
    return f"; {listing(names, 3)} {advice}" if names else ""
