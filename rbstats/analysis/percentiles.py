"""A batch's percentiles. They describe the runs in hand, and never decide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbstats.model.batch import Batch, is_pooled
from rbstats.model.distribution import Distribution, pooled_percentiles
from rbstats.model.metrics import percentile_name, requests_needed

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
