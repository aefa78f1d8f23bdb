"""Percentile tables. They describe the runs in hand, and never decide."""

from __future__ import annotations

from collections.abc import Sequence

from rbstats.analysis.metrics import Profile
from rbstats.model import numbers
from rbstats.model.batch import Batch
from rbstats.model.metrics import percentile_name
from rbstats.model.units import SECONDS
from rbstats.show.document import Block, Table


def request_title(batches: Sequence[Batch], profiles: Sequence[Profile]) -> str:
    if any(p.size is None and any(v is not None for v in p.values) for p in profiles):
        return "Percentiles (of a summary: the median of those printed for its runs)"
    if all(batch.single_timings for batch in batches):
        return "Percentiles of the runs' times"
    return "Percentiles of all requests, pooled"


def profile_table(
    title: str, profiles: Sequence[Profile], *, against: Sequence[tuple[int, int]] = ()
) -> list[Block]:
    """One row a batch, and one of changes for each (baseline, candidate) in ``against``."""
    shown = [
        i for i in range(len(profiles[0].levels)) if any(p.values[i] is not None for p in profiles)
    ]
    if not shown:
        return []
    levels = profiles[0].levels
    baselines = {candidate: profiles[baseline] for baseline, candidate in against}
    rows = []
    for index, profile in enumerate(profiles):
        if any(value is not None for value in profile.values):
            cells = (
                numbers.quantity(profile.values[i], SECONDS, like=profiles[0].values[i])
                + ("*" if profile.is_thin_at(levels[i]) else "")
                for i in shown
            )
            rows.append([profile.name, *cells])
            if base := baselines.get(index):
                rows.append(
                    ["change", *(_change(base.values[i], profile.values[i]) for i in shown)]
                )
    thin = any(profile.is_thin_at(levels[i]) for profile in profiles for i in shown)
    footer = "* Too few timings to support this percentile." if thin else ""
    return [Table(["", *(percentile_name(levels[i]) for i in shown)], rows, title, footer)]


def _change(old: float | None, new: float | None) -> str:
    return numbers.change(new / old if old and new is not None else None)
