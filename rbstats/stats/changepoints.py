"""A warmup curve as steps, the way a JIT compiler makes them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats.curves import PENALTY, Curve, Points, fit_level, loss

_MOST_STEPS = 4
_STEP_PENALTY = 2.5 * PENALTY  # A level and a place, which is the best of many.
_BRIEF = 1 / 6  # Late in a run, a stretch shorter than this share of it is a burst.


def step_curve(points: Points, edges: NDArray[np.intp]) -> Curve:
    """The best partition into levels. Point ``i`` covers ``edges[i]`` up to ``edges[i + 1]``."""
    grain = float(points.error.min())
    levels = np.unique(np.round(points.y / grain)) * grain
    sums = np.zeros((len(levels), len(edges)), np.float32)
    sums[:, 1:] = loss(points.y - levels[:, None], points.error).cumsum(axis=1)
    cost = (sums[:, None, :] - sums[:, :, None]).min(axis=0)  # Of one level from row to column.
    shortest = np.clip(edges / 2, 1, edges[-1] * _BRIEF)
    cost[edges[None, :] - edges[:, None] < shortest[:, None]] = np.inf

    best, origins, totals = cost[0], [], []
    for steps in range(1, _MOST_STEPS + 1):
        through = best[:, None] + cost
        origins.append(through.argmin(axis=0))
        best = through.min(axis=0)
        totals.append(float(best[-1]) + steps * _STEP_PENALTY)
    steps = int(np.argmin(totals)) + 1
    cuts = [len(edges) - 1]
    for origin in reversed(origins[:steps]):
        cuts.insert(0, int(origin[cuts[0]]))
    fits = [fit_level(points.y[a:b], points.error[a:b]) for a, b in pairwise([0, *cuts])]
    parameters = {
        "levels": [math.exp(level) for level, _ in fits],
        "breaks": edges[cuts[:-1]].tolist(),
    }
    return Curve("steps", parameters, sum(x for _, x in fits) + PENALTY + steps * _STEP_PENALTY)


def sharpened(curve: Curve, logs: Floats, runs: Sequence[int], edges: NDArray[np.intp]) -> Curve:
    """Move each break from a bin's edge to the very request, using those rows of ``logs``."""
    levels, breaks = np.log(curve.parameters["levels"]), list(curve.parameters["breaks"])
    for index, edge in enumerate(np.searchsorted(edges, breaks)):
        first = max(int(edges[edge - 1]), breaks[index - 1] if index else 0) + 1
        window = logs[:, first : edges[edge + 1] - 1][list(runs)]
        gain = (np.abs(window - levels[index]) - np.abs(window - levels[index + 1])).sum(axis=0)
        breaks[index] = first + int(np.argmin(np.concatenate([[0.0], gain.cumsum()])))
    return replace(curve, parameters={**curve.parameters, "breaks": breaks})
