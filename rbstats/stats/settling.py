"""What a warmup curve means: its class, its steady level and its onset."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rbstats.model.units import Floats
from rbstats.stats.curves import PENALTY, Curve, Points, smooth_curves
from rbstats.stats.diagnostics import MAD_TO_SD

Kind = Literal["flat", "warmup", "slowdown", "no-steady-state", "too-short"]

BAND = 0.05
FEWEST_RUNS_FOR_INTERVAL = 4
LEAST_ERROR = 0.01
"""No point is trusted more finely than this. Wiggles far inside the band are not the question."""

_RESAMPLES = 120
_PENALTY_OVER_COUNTS = 4.5  # Whole runs are independent, as neighbouring bins are not.


@dataclass(frozen=True, eq=False)
class Settling:
    """``onset`` and ``steady`` are None where there is no steady state."""

    kind: Kind
    onset: int | None
    steady: float | None
    length: int
    points: Points
    curves: Sequence[Curve]  # The best first.


def settle(points: Points, curves: Sequence[Curve], length: int) -> Settling:
    """Judge the best of the curves over requests 0 to ``length`` - 1."""
    ranked = sorted(curves, key=lambda curve: curve.score)
    x = np.arange(length) if length <= 10**5 else np.linspace(0, length - 1, 10**5).round()
    typical = ranked[0].at(x.astype(np.float64))
    steady = float(np.median(typical[len(x) * 3 // 4 :]))
    outside = np.flatnonzero(np.abs(typical / steady - 1) > BAND)
    if not len(outside):
        return Settling("flat", 0, steady, length, points, ranked)
    onset = int(x[outside[-1]]) + 1
    if ranked[0].model == "linear" or onset > length * 2 / 3:
        return Settling("no-steady-state", None, None, length, points, ranked)
    is_slower = np.log(typical[outside] / steady).sum() > 0
    return Settling("warmup" if is_slower else "slowdown", onset, steady, length, points, ranked)


def close_rival(found: Settling) -> Settling | None:
    """Another class that a curve nearly as good would give."""
    near = (c for c in found.curves[1:] if c.score < found.curves[0].score + PENALTY / 2)
    rivals = (settle(found.points, [curve], found.length) for curve in near)
    return next((rival for rival in rivals if rival.kind != found.kind), None)


def onset_interval(
    found: Settling, resample: Callable[[np.random.Generator], Settling]
) -> tuple[int, int] | None:
    """A 95% bootstrap interval. A resample that never settles counts as the whole length."""
    if found.onset is None:
        return None
    rng = np.random.default_rng(0)
    again = (resample(rng).onset for _ in range(_RESAMPLES))
    onsets = [found.length - 1 if onset is None else onset for onset in again]
    low, high = np.percentile(onsets, [1.5, 98.5])  # A bootstrap of few runs is too narrow.
    return min(int(low), found.onset), max(int(np.ceil(high)), found.onset)


def settle_over_counts(counts: Floats, logs: Sequence[Floats]) -> Settling:
    """For whole runs: ``logs[i]`` are the log times of those made after ``counts[i]`` requests."""
    y = np.array([each.mean() for each in logs])
    sizes = np.array([len(each) for each in logs])
    if (freedom := int((sizes - 1).sum())) >= len(logs):
        noise = np.sqrt(sum(each.var() * len(each) for each in logs) / freedom)
    else:
        noise = MAD_TO_SD * np.median(np.abs(np.diff(y))) / np.sqrt(2)
    error = np.full(int(sizes.sum()), max(float(noise), LEAST_ERROR / 2))
    points = Points(counts.repeat(sizes), np.concatenate(logs), error)
    found = settle(points, smooth_curves(points, _PENALTY_OVER_COUNTS), int(counts.max()) + 1)
    if found.onset and found.onset < counts[1]:  # Nothing was measured in between.
        return replace(found, onset=int(counts[1]))
    return found
