"""Percentile tables. They describe the runs in hand, and never decide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbstats.model import numbers
from rbstats.model.batch import Batch, is_pooled
from rbstats.model.distribution import Distribution, pooled_percentiles
from rbstats.model.metrics import percentile_name, requests_needed
from rbstats.model.units import SECONDS
from rbstats.show.document import Block, Table

_MANY = 10**5  # Timings, from which picking out a few is quicker than sorting them all.


@dataclass(frozen=True)
class Profile:
    """A batch's value at each percentile. ``size`` is None where a tool printed them."""

    name: str
    levels: Sequence[float]
    values: Sequence[float | None]
    size: int | None

    @classmethod
    def of(cls, name: str, timings: Distribution, levels: Sequence[float]) -> Profile:
        return cls(name, levels, timings.percentiles(levels).tolist(), timings.size)

    def as_dict(self) -> dict[str, float | None]:
        return {f"{level:.10g}": v for level, v in zip(self.levels, self.values, strict=True)}

    @property
    def is_tiny(self) -> bool:
        """Whether there are so few timings that a table of percentiles would only repeat them."""
        return self.size is not None and self.size < 30

    def is_thin_at(self, level: float) -> bool:
        return self.size is not None and self.size < requests_needed(level)


def request_profile(batch: Batch, levels: Sequence[float]) -> Profile:
    """Of the pooled requests; for summaries, the median of what the tool printed for each run."""
    samples = [run.requests.latency for run in batch.kept if run.requests is not None]
    size = sum(map(len, samples))
    if size > _MANY and len(samples) == len(batch.kept) and not is_pooled(batch):
        return Profile(batch.name, levels, pooled_percentiles(samples, levels).tolist(), size)
    if (timings := batch.pooled()) is not None:
        return Profile.of(batch.name, timings, levels)
    printed = [batch.values(percentile_name(level)) for level in levels]
    medians = [float(np.median(each)) if len(each) else None for each in printed]
    return Profile(batch.name, levels, medians, None)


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
