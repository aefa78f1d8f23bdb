"""A few percentiles of millions of timings, without joining or sorting them all."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rbstats.model.units import Floats

_SAMPLE = 50_000
_MARGIN = 1_000  # In the sample: nine standard errors of its median's rank.
_CHUNK = 16  # Runs at a time, which fit the processor's cache.


def pooled_percentiles(parts: Sequence[Floats], levels: Sequence[float]) -> list[float] | None:
    """Exactly NumPy's. A sample brackets each one, so that only what lies between is sorted.

    None if a bracket misses, as it can when the timings repeat in step with the sample.
    """
    total = sum(map(len, parts))
    step = max(total // _SAMPLE, 1) | 1
    sample = np.sort(np.concatenate([part[i % step :: step] for i, part in enumerate(parts)]))
    padded = np.concatenate([np.full(_MARGIN, -np.inf), sample, np.full(_MARGIN + 1, np.inf)])
    centres = (np.array(levels) / 100 * len(sample)).astype(int)
    brackets = list(zip(padded[centres], padded[centres + 2 * _MARGIN], strict=True))
    below = [0] * len(levels)
    between: list[list[Floats]] = [[] for _ in levels]
    for start in range(0, len(parts), _CHUNK):
        chunk = np.concatenate(parts[start : start + _CHUNK])
        for index, (low, high) in enumerate(brackets):
            reached = chunk >= low
            below[index] += len(chunk) - int(np.count_nonzero(reached))
            between[index].append(chunk[reached & (chunk <= high)])
    found = []
    for level, skipped, pieces in zip(levels, below, between, strict=True):
        position, near = level / 100 * (total - 1), np.sort(np.concatenate(pieces))
        first, second = int(position) - skipped, min(int(position) + 1, total - 1) - skipped
        if first < 0 or second >= len(near):
            return None
        found.append(float(near[first] + (near[second] - near[first]) * (position % 1)))
    return found
