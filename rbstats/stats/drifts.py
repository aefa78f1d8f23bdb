"""Slow drifts, which a search for steps cuts into a staircase."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from rbstats.model.units import Floats
from rbstats.stats.steps import levels_of, median, misfit, spread_of, without_outliers

_SHORTEST = 12  # A quicker climb is a few steps.
_GRID = 20
_ONE_STEP = 9.0  # The log likelihood by which a ramp must beat one step,
_WHOLE = 12.0  # less this times its share of the points, as noise seldom mimics a long one;
_EACH_FURTHER = 8.0  # and what each further step must earn.


@dataclass(frozen=True)
class Ramp:
    """A straight climb of ``rise`` from index ``start`` to index ``end``."""

    start: int
    end: int
    rise: float

    def at(self, indices: Floats) -> Floats:
        return self.rise * np.clip((indices - self.start) / (self.end - self.start), 0, 1)


def find_ramps(
    values: Floats, cuts: Sequence[int], shared: Collection[int]
) -> tuple[list[Ramp], list[int]]:
    """The ramps that fit better than their steps did, and the cuts that remain.

    A lone cut that is ``shared`` with other series is a step, whatever its shape.
    """
    edges, levels = [0, *cuts, len(values)], levels_of(values, cuts)
    rises = [levels[cut] > levels[cut - 1] for cut in cuts]
    ramps: list[Ramp] = []
    kept: list[int] = []
    first = 0
    while first < len(cuts):
        start = max(edges[first], ramps[-1].end if ramps else 0)
        best: tuple[float, int, Ramp] | None = None
        for last in range(first, len(cuts)):
            if rises[last] != rises[first]:
                break
            if last == first and cuts[first] in shared:
                continue
            stretch = slice(start, edges[last + 2])
            gain, ramp = _ramp_against_steps(values[stretch], levels[stretch])
            gain += _EACH_FURTHER * (last - first) - _ONE_STEP
            if ramp and gain > (best[0] if best else 0):
                best = gain, last, Ramp(start + ramp.start, start + ramp.end, ramp.rise)
            elif gain < -4 * _EACH_FURTHER:
                break
        if best:
            ramps.append(best[2])
        else:
            kept.append(cuts[first])
        first = (best[1] if best else first) + 1
    return ramps, kept


def _ramp_against_steps(values: Floats, levels: Floats) -> tuple[float, Ramp | None]:
    """The best ramp on a grid of starts and ends, and the log likelihood that it gains."""
    size = len(values)
    marks = np.unique(np.linspace(0, size - 1, _GRID).round())
    starts, ends = (each.ravel() for each in np.meshgrid(marks, marks))
    starts, ends = starts[ends - starts >= _SHORTEST], ends[ends - starts >= _SHORTEST]
    if not len(starts):
        return 0.0, None
    scale, tamed = spread_of(values - levels), without_outliers(values, levels)
    shapes = np.clip((np.arange(size) - starts[:, None]) / (ends - starts)[:, None], 0, 1)
    shapes -= shapes.mean(axis=1, keepdims=True)
    covariance, variance = shapes @ tamed, np.einsum("ij,ij->i", shapes, shapes)
    pick = int(np.argmax(covariance**2 / variance))
    rise = float(covariance[pick] / variance[pick])
    off = values - rise * shapes[pick]
    gain = misfit((values - levels) / scale).sum() - misfit((off - median(off)) / scale).sum()
    gain += _WHOLE * (ends[pick] - starts[pick]) / size
    return float(gain), Ramp(int(starts[pick]), int(ends[pick]), rise)
