"""A batch's distribution as the figures draw it: pooled, and run by run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbstats.analysis.compare.change import shift
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.metrics import find_metric, request_profile
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, kept_runs
from rbstats.model.distribution import Distribution
from rbstats.model.metrics import Metric, percentile_name, requests_needed
from rbstats.model.run import Run
from rbstats.model.units import SECONDS, Floats
from rbstats.phrases import option
from rbstats.read.formats.registry import how_to_record_requests
from rbstats.stats.ranks import Interval

Of = Literal["requests", "thread-totals", "runs"]

_MIDDLE = (10, 90)
_NAMES = {"requests": "request time", "thread-totals": "load thread's total time"}


@dataclass(frozen=True)
class Quantity:
    """What is distributed: timings of requests, totals of threads, or one number a run."""

    of: Of
    metric: Metric

    @classmethod
    def chosen(cls, of: Of | None, metric: str | None, batches: Sequence[Batch]) -> Quantity:
        if of not in (None, "requests", "thread-totals", "runs"):
            raise UsageError(f"{option('of', of)} is unknown. Use requests, thread-totals or runs.")
        if metric is not None and of not in (None, "runs"):
            raise UsageError(
                f"a metric is one number a run. Use it with {option('of', 'runs')}, or drop it."
            )
        single = of != "thread-totals" and all(batch.single_timings for batch in batches)
        if of == "runs" or metric is not None or single:
            return cls("runs", find_metric(metric, kept_runs(batches)))
        return cls(of or "requests", Metric(_NAMES[of or "requests"], SECONDS, "lower"))

    def pooled(self, batch: Batch) -> Distribution:
        if (found := self._pooled(batch)) is None:
            raise self._missing(batch)
        return found

    def percentiles(self, batch: Batch, levels: Sequence[float]) -> Floats:
        """Pooled, or as a summary printed them. NaN where there is none, or it is unsupported."""
        if self.of != "requests":
            return supported(self.pooled(batch), levels)
        profile = request_profile(batch, levels)
        values = np.array(profile.values, dtype=np.float64)
        if np.isnan(values).all():
            raise self._missing(batch)
        return np.where([profile.is_thin_at(level) for level in levels], np.nan, values)

    def by_run(self, runs: Sequence[Run], levels: Sequence[float]) -> Floats:
        """One row of percentiles for each run, NaN where it has none."""
        rows = np.full((len(runs), len(levels)), np.nan)
        for row, run in enumerate(runs if self.of != "runs" else ()):
            own = Batch("", (run,)).thread_totals() if self.of != "requests" else run.distribution()
            if own is not None:
                rows[row] = supported(own, levels)
            elif self.of == "requests":
                printed = (run.measurement(percentile_name(level)) for level in levels)
                rows[row] = [each.value if each else np.nan for each in printed]
        return rows

    def spread(self, batch: Batch, levels: Sequence[float]) -> tuple[Floats, Floats]:
        """The middle 80% of the runs' own percentiles; NaN where a run lacks one."""
        rows = self.by_run(batch.kept, levels)
        low, high = np.full((2, len(levels)), np.nan)
        if len(rows) > 1 and (known := ~np.isnan(rows).any(axis=0)).any():
            low[known], high[known] = np.percentile(rows[:, known], _MIDDLE, axis=0)
        return low, high

    def shifts(self, sides: Sides, levels: Sequence[float], alpha: float) -> dict[float, Interval]:
        """The ratio at each percentile, from one number a run, as ``compare`` finds it."""
        if self.of == "runs":  # Then a side has one of each percentile, and so no interval.
            old, new = (self.percentiles(batch, levels) for batch in sides.both)
            ends = zip(levels, old.tolist(), new.tolist(), strict=True)
            return {level: Interval(b / a) for level, a, b in ends if a > 0 and b > 0}
        for batch in sides.both:
            self.percentiles(batch, levels)  # Refuses a batch that has none.
        runs = zip(*sides.pairs, strict=True) if sides.pairs else (b.kept for b in sides.both)
        old, new = (self.by_run(each, levels).T for each in runs)
        alpha = sides.level(alpha)
        found = {
            level: shift(np.log(before), np.log(after), alpha, paired=sides.paired).exp()
            for level, before, after in zip(levels, old, new, strict=True)
            if (before > 0).all() and (after > 0).all()
        }
        if any(run.measured.window for run in sides.runs):  # Stretches of a log only describe.
            return {level: Interval(ratio.estimate) for level, ratio in found.items()}
        return found

    def _pooled(self, batch: Batch) -> Distribution | None:
        if self.of == "runs":
            values = batch.values(self.metric.name)
            return Distribution.of(values) if len(values) else None
        return batch.pooled() if self.of == "requests" else batch.thread_totals()

    def _missing(self, batch: Batch) -> UsageError:
        if self.of == "runs":
            return UsageError(
                f"{batch.name} has no {self.metric.name}. Choose another {option('metric')}."
            )
        run = next((run for run in batch.kept if run.distribution() is None), batch.kept[0])
        name = os.path.basename(run.origin.source)
        if self.of == "thread-totals":
            return UsageError(
                f"{name} does not say which load thread sent each request. Use "
                f"{option('of', 'requests')} or {option('of', 'runs')}, or record a table with a "
                "thread column."
            )
        return UsageError(
            f"{name} holds only a summary of each run, too little for this figure. Use "
            f"{option('of', 'runs')}. {how_to_record_requests(run.origin.format)}"
        )


def supported(timings: Distribution, levels: Sequence[float]) -> Floats:
    """The percentiles, with NaN for each that needs more timings than there are."""
    enough = np.array([timings.size >= requests_needed(level) for level in levels])
    return np.where(enough, timings.percentiles(levels), np.nan)
