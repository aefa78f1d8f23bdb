"""P-values: judging them, and adjusting them for a family of tests. SciPy is too slow to import.

Adjusting rank tests' p-values by Holm's rule fails with few runs: at five a side none can be below
0.008, however large the change, so no family of seven could ever find one. Westfall and Young's
step-down max-T sees the size of a change, and allows for members that move together.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats


def significant(p: float, alpha: float) -> bool:
    """``p <= alpha``, unmoved by the last bit of an exact p such as 2/40."""
    return p <= alpha * (1 + 1e-12)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, min(1.0, (len(p_values) - done) * p_values[index]))
        adjusted[index] = largest
    return adjusted


def normal_tail(z: float) -> float:
    return 0.5 * math.erfc(z / math.sqrt(2))


def normal_quantile(share: float) -> float:
    return NormalDist().inv_cdf(share)


RELABELLINGS = 4096
_MOST_CELLS = 2**20  # Of the relabellings that are held at once.
_LEAST_VARIANCE = 1e-10  # Of values scaled to a range of 1; it keeps t finite.
_TIE = 1e-5  # Statistics this close are equal but for rounding.


@dataclass(frozen=True, eq=False)
class Member:
    """One comparison. ``units`` number its runs, ``old`` then ``new``, or else its pairs.

    A run or pair that several members share has one number, and is relabelled alike in all.
    """

    old: Floats
    new: Floats
    paired: bool
    units: tuple[int, ...]


@dataclass(frozen=True)
class _Layout:
    """Members with the same layout have the same relabellings."""

    units: tuple[int, ...]
    baseline_runs: int | None  # None for pairs.

    @property
    def count(self) -> int:
        if self.baseline_runs is None:
            return 1 << len(self.units)
        return math.comb(len(self.units), self.baseline_runs)

    def observed(self) -> Floats:
        """One row, with 1 for each run on the candidate's side, or each pair left as it is."""
        return (np.arange(len(self.units)) >= (self.baseline_runs or 0))[None].astype(np.float64)

    def every(self) -> Floats:
        size = len(self.units)
        if self.baseline_runs is None:
            return (np.arange(self.count)[:, None] >> np.arange(size) & 1).astype(np.float64)
        rows = np.ones((self.count, size))
        np.put_along_axis(rows, np.array([*combinations(range(size), self.baseline_runs)]), 0, 1)
        return rows

    def drawn(self, lots: Floats) -> Floats:
        """Each row of lots has a random number for each unit. The lowest go to the baseline."""
        own = lots[:, self.units]
        if self.baseline_runs is None:
            return (own > 0.5).astype(np.float64)
        last = self.baseline_runs - 1
        return (own > np.partition(own, last, axis=1)[:, last, None]).astype(np.float64)


def step_down(members: Sequence[Member], *, one_sided: bool = False) -> tuple[list[float], float]:
    """Each member's adjusted p, and the least that sampling could show (0 if it was exact).

    ``one_sided`` looks only for a ``new`` that is larger.
    """
    layouts: dict[_Layout, list[int]] = {}
    for index, member in enumerate(members):
        layout = _Layout(member.units, None if member.paired else len(member.old))
        layouts.setdefault(layout, []).append(index)
    values = {
        layout: np.column_stack([_tamed(members[index]) for index in indices])
        for layout, indices in layouts.items()
    }

    def statistics(rows: dict[_Layout, Floats]) -> Floats:
        found = np.empty((len(next(iter(rows.values()))), len(members)))
        for layout, indices in layouts.items():
            found[:, indices] = _t(rows[layout], values[layout], layout.baseline_runs)
        return found if one_sided else np.abs(found)

    observed = statistics({layout: layout.observed() for layout in layouts})[0]
    weakest_first = np.argsort(observed, kind="stable")
    bar = observed[weakest_first] - _TIE * np.maximum(np.abs(observed[weakest_first]), 1e-3)

    def reached(rows: dict[_Layout, Floats]) -> NDArray[np.int64]:
        largest = np.maximum.accumulate(statistics(rows)[:, weakest_first], axis=1)
        return np.asarray((largest >= bar).sum(axis=0))

    only, *others = layouts
    if not others and only.count <= RELABELLINGS and len(only.units) <= 256:
        shares, least = reached({only: only.every()}) / only.count, 0.0
    else:
        rng, units = np.random.default_rng(0), 1 + max(max(each.units) for each in layouts)
        step = max(1, _MOST_CELLS // (units * len(layouts) + len(members)))
        counts = np.ones(len(members), np.int64)  # The observed labels are one of the relabellings.
        for done in range(1, RELABELLINGS, step):
            lots = rng.random((min(step, RELABELLINGS - done), units))
            counts += reached({layout: layout.drawn(lots) for layout in layouts})
        shares, least = counts / RELABELLINGS, 1 / RELABELLINGS
    adjusted = np.empty(len(members))
    adjusted[weakest_first[::-1]] = np.maximum.accumulate(shares[::-1])
    return adjusted.tolist(), least


def _tamed(member: Member) -> Floats:
    """The values, with the most extreme pulled in, or one disturbed run would hide any change."""
    if member.paired:
        values = member.new - member.old
        cap = np.sort(np.abs(values))[-2:][0]
        values = np.clip(values, -cap, cap)
    else:
        values = np.concatenate([member.old, member.new])
        ascending = np.sort(values)
        values = np.clip(values, ascending[1], ascending[-2]) if len(values) > 3 else values
        values = values - values.mean()
    reach = np.abs(values).max()
    is_constant = reach <= 1e-12 * max(np.abs(member.old).max(), np.abs(member.new).max())
    return np.zeros(len(values)) if is_constant else np.asarray(values / reach)


def _t(rows: Floats, values: Floats, baseline_runs: int | None) -> Floats:
    """Welch's t, or the paired t, for each relabelling (row) of each member (column)."""

    def mean_and_variance(total: Floats, squares: Floats, count: int) -> tuple[Floats, Floats]:
        mean = total / count
        return mean, np.maximum(squares / count - mean**2, 0) / max(count - 1, 1)

    size, total, squares = len(values), values.sum(axis=0), (values**2).sum(axis=0)
    if baseline_runs is None:
        gap, variance = mean_and_variance(2 * (rows @ values) - total, squares, size)
    else:
        own, own_squares = rows @ values, rows @ values**2
        new, new_variance = mean_and_variance(own, own_squares, size - baseline_runs)
        old, old_variance = mean_and_variance(total - own, squares - own_squares, baseline_runs)
        gap, variance = new - old, new_variance + old_variance
    return np.asarray(gap / np.sqrt(variance + _LEAST_VARIANCE))
