"""Order statistics of all pairwise sums, without holding the sums when there are too many."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from rbstats.model.units import Floats

_MOST_HELD = 100_000


def nth_sum(first: Floats, second: Floats, positions: Sequence[int]) -> list[float]:
    """Of every ``first[i] + second[j]`` in ascending order, those at the positions (from 0)."""
    if len(first) * len(second) <= _MOST_HELD:
        return [float(x) for x in np.sort(np.add.outer(first, second), axis=None)[list(positions)]]
    few, many = sorted((np.sort(first)[::-1], np.sort(second)[::-1]), key=len)
    many = many[::-1].copy()

    def count(limit: float) -> int:
        return int(np.searchsorted(many, limit - few, side="right").sum())

    return [_bisect(count, few[-1] + many[0], few[0] + many[-1], at) for at in positions]


def nth_walsh_average(values: Floats, positions: Sequence[int]) -> list[float]:
    """Likewise for every ``(values[i] + values[j]) / 2`` with ``i <= j``."""
    halves = np.sort(values) / 2
    if len(halves) ** 2 <= _MOST_HELD:
        sums = np.add.outer(halves, halves)[np.triu_indices(len(halves))]
        return [float(x) for x in np.sort(sums)[list(positions)]]

    def count(limit: float) -> int:
        reach = np.searchsorted(halves, limit - halves, side="right")
        return int(np.maximum(reach - np.arange(len(halves)), 0).sum())

    return [_bisect(count, 2 * halves[0], 2 * halves[-1], at) for at in positions]


def _bisect(count: Callable[[float], int], low: float, high: float, position: int) -> float:
    """The least limit with more than ``position`` sums at or below it, to float precision."""
    precision = (high - low) * 2.0**-44
    for _ in range(48):
        middle = (low + high) / 2
        low, high = (low, middle) if count(middle) > position else (middle, high)
    return 0.0 if abs(high) <= precision else float(high)
