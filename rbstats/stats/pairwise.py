"""Order statistics of all pairwise sums, without holding more than a few of the sums."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats

_MOST_HELD = 8_000
_MOST_HALVINGS = 64  # Sums that are still together after this many are ties.


def nth_sum(first: Floats, second: Floats, positions: Sequence[int]) -> list[float]:
    """Of every ``first[i] + second[j]`` in ascending order, those at the positions (from 0)."""
    rows, columns = sorted((np.sort(first), np.sort(second)), key=len)
    return _select(rows, columns, np.zeros(len(rows), np.intp), positions)


def nth_walsh_average(values: Floats, positions: Sequence[int]) -> list[float]:
    """Likewise for every ``(values[i] + values[j]) / 2`` with ``i <= j``."""
    halves = np.sort(values) / 2
    return _select(halves, halves, np.arange(len(halves)), positions)


def _select(
    rows: Floats, columns: Floats, first: NDArray[np.intp], positions: Sequence[int]
) -> list[float]:
    """Row ``i`` has the sums ``rows[i] + columns[first[i]:]``. Both arrays ascend."""
    ends = np.full(len(rows), len(columns))
    if (ends - first).sum() <= _MOST_HELD:
        return [float(x) for x in np.sort(_sums(rows, columns, first, ends))[list(positions)]]

    def nth(position: int) -> float:
        """Halve the range of values, and with it each row's stretch of sums, until few remain."""
        low, high, start, stop = rows[0] + columns[0], rows[-1] + columns[-1], first, ends
        for _ in range(_MOST_HALVINGS):
            if (stop - start).sum() <= _MOST_HELD:
                held = np.sort(_sums(rows, columns, start, stop))
                return float(held[position - (start - first).sum()])
            middle = (low + high) / 2
            reach = np.maximum(columns.searchsorted(middle - rows, side="right"), first)
            if (reach - first).sum() > position:
                high, stop = middle, reach
            else:
                low, start = middle, reach
        row = int(np.argmax(stop > start))
        return float(rows[row] + columns[start[row]])

    return [nth(position) for position in positions]


def _sums(rows: Floats, columns: Floats, start: NDArray[np.intp], stop: NDArray[np.intp]) -> Floats:
    """Every ``rows[i] + columns[start[i]:stop[i]]``, end to end."""
    sizes = stop - start
    column = np.arange(sizes.sum()) + (stop - sizes.cumsum()).repeat(sizes)
    return np.asarray(rows.repeat(sizes) + columns[column], dtype=np.float64)
