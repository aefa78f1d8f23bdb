"""A few percentiles of millions of timings, without sorting them all."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rbstats.model.units import Floats


def pooled_percentiles(parts: Sequence[Floats], levels: Sequence[float]) -> list[float]:
    """Of the parts together, interpolated linearly. NumPy's own takes several times as long."""
    values = np.concatenate(parts)
    position = np.array(levels) / 100 * (len(values) - 1)
    below, above = np.floor(position).astype(int), np.ceil(position).astype(int)
    _put_in_place(values, sorted({*below.tolist(), *above.tolist()}))
    low, high = values[below], values[above]
    return [float(each) for each in low + (high - low) * (position - below)]


def _put_in_place(values: Floats, ranks: list[int]) -> None:
    """Reorder the values so that those at the ranks are where a sort would put them."""
    if not ranks:
        return
    rank = min(ranks, key=lambda rank: abs(2 * rank - len(values)))
    if rank in (0, len(values) - 1):
        found = int(values.argmax() if rank else values.argmin())
        values[[rank, found]] = values[[found, rank]]
    else:
        values.partition(rank)  # Only for a single rank does NumPy use vector instructions.
    _put_in_place(values[:rank], [each for each in ranks if each < rank])
    _put_in_place(values[rank + 1 :], [each - rank - 1 for each in ranks if each > rank])
