"""Timings without their order: a sorted sample, or a histogram that is never expanded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rbstats.model.units import Floats


@dataclass(frozen=True, eq=False)
class Distribution:
    """Ascending ``values``, each seen ``counts`` times (once, where that is None)."""

    values: Floats
    counts: NDArray[np.int64] | None = None

    @classmethod
    def of(cls, values: ArrayLike, counts: ArrayLike | None = None) -> Distribution:
        timings = np.asarray(values, dtype=np.float64)
        if counts is None:
            return cls(np.sort(timings))
        weights = np.asarray(counts, dtype=np.int64)
        order = np.argsort(timings, kind="stable")
        order = order[weights[order] > 0]
        return cls(timings[order], weights[order])

    @property
    def size(self) -> int:
        return len(self.values) if self.counts is None else int(self.counts.sum())

    @property
    def weights(self) -> NDArray[np.int64]:
        return np.ones(len(self.values), np.int64) if self.counts is None else self.counts

    def percentiles(self, levels: Sequence[float] | Floats) -> Floats:
        """Percentiles (0 to 100), interpolated linearly as NumPy's default does."""
        ranks, between = _neighbours(self.size, levels)
        low, high = self._at(ranks)
        return np.asarray(low + (high - low) * between, dtype=np.float64)

    def share_up_to(self, limits: Floats) -> Floats:
        """The cumulative distribution: the share of timings at or below each limit."""
        reached = np.searchsorted(self.values, limits, side="right")
        if self.counts is not None:
            reached = np.concatenate(([0], np.cumsum(self.counts)))[reached]
        return np.asarray(reached / self.size, dtype=np.float64)

    def mean_and_sd(self) -> tuple[float, float | None]:
        size = self.size
        weighted = self.values if self.counts is None else self.values * self.counts
        mean = float(weighted.sum()) / size
        if size < 2:
            return mean, None
        squares = self.values - mean
        squares *= squares
        total = squares.sum() if self.counts is None else (squares * self.counts).sum()
        return mean, float(total / (size - 1)) ** 0.5

    def _at(self, ranks: NDArray[np.int64]) -> Floats:
        if self.counts is None:
            return self.values[ranks]
        return self.values[np.searchsorted(np.cumsum(self.counts), ranks, side="right")]


def pooled_percentiles(samples: Sequence[Floats], levels: Sequence[float]) -> Floats:
    """The same as of their distribution, unsorted: NumPy sorts five times slower on AMD's Zen 4."""
    timings = np.concatenate(samples)
    timings.partition(_neighbours(len(timings), levels)[0].ravel())
    return Distribution(timings).percentiles(levels)


def _neighbours(size: int, levels: Sequence[float] | Floats) -> tuple[NDArray[np.int64], Floats]:
    """The ranks below and above each percentile, and how far between them it lies."""
    position = np.asarray(levels, dtype=np.float64) / 100 * (size - 1)
    below = position.astype(np.int64)
    return np.array([below, np.minimum(below + 1, size - 1)]), position - below
