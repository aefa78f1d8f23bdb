"""Fitting a warmup curve to points, and choosing among the models.

Points are logarithms of timings, so that a residual is a share. The loss is that of Student's
t, which gives up on a point that is far out: a burst of noise then barely bends the curve.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats

SMOOTH_MODELS = ("constant", "linear", "exponential", "power-law")

PENALTY = 6.0
"""What one parameter must save, in the units of :func:`loss`."""

_FREEDOM = 4.0
_REWEIGHTINGS = 5
_GRID = 16
_MOST_STEPS = 4
_STEP_PENALTY = 2.5 * PENALTY  # A level and a place, which is the best of many.
_BRIEF = 1 / 6  # Late in a run, a stretch shorter than this share of it is a burst.


@dataclass(frozen=True, eq=False)
class Points:
    """At request ``x`` the typical timing's logarithm is ``y``, give or take ``error``."""

    x: Floats
    y: Floats
    error: Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """``score`` is the loss plus the penalty for the parameters; the lowest wins."""

    model: str
    parameters: Mapping[str, Any]
    score: float

    def at(self, x: Floats) -> Floats:
        """The typical timing at each request index."""
        p = self.parameters
        if self.model == "steps":
            levels = np.array(p["levels"], dtype=np.float64)
            return levels[np.searchsorted(p["breaks"], x, side="right")]
        timing = np.full(len(x), float(p["level"]))
        if self.model == "linear":
            timing += p["slope"] * x
        elif self.model == "exponential":
            timing += p["amplitude"] * _decay(x, p["tau"])
        elif self.model == "power-law":
            timing += p["amplitude"] * _power(x, p["exponent"])
        return timing.clip(min=float(timing.max()) * 1e-9)


def loss(residuals: Floats, error: Floats) -> Floats:
    return (_FREEDOM + 1) * np.log1p((residuals / error) ** 2 / _FREEDOM)


def r_squared(curve: Curve, points: Points) -> float | None:
    """The share of the points' variance that the curve explains; None if they do not vary."""
    weights = points.error**-2
    spread = float(weights @ (points.y - np.average(points.y, weights=weights)) ** 2)
    left = float(weights @ (points.y - np.log(curve.at(points.x))) ** 2)
    return max(0.0, 1 - left / spread) if spread > 1e-9 else None


def fit_level(y: Floats, error: Floats) -> tuple[float, float]:
    """The one value that fits best, and its loss."""
    level = float(np.median(y))
    for _ in range(_REWEIGHTINGS):
        weights = _weights(y - level, error)
        level = float(weights @ y / weights.sum())
    return level, float(loss(y - level, error).sum())


def smooth_curve(model: str, points: Points, penalty: float = PENALTY) -> Curve:
    """The best curve of one of the ``SMOOTH_MODELS``."""
    length = float(points.x.max()) + 1
    if model == "constant":
        level, misfit = fit_level(points.y, points.error)
        return Curve(model, {"level": math.exp(level)}, misfit + penalty)
    if model == "linear":
        start, rise, misfits = _regress(points, points.x[None, :] / length)
        line = {"level": float(start[0]), "slope": float(rise[0]) / length}
        return Curve(model, line, float(misfits[0]) + 2 * penalty)
    if model == "exponential":
        parameters, misfit = _search(points, "tau", _decay, (0.5, 3 * length))
        return Curve(model, parameters, misfit + 3 * penalty)
    parameters, misfit = _search(points, "exponent", _power, (0.05, 4.0))
    # A power law's long tail puts the onset far out on little evidence, so it must win clearly.
    return Curve(model, parameters, misfit + 3.5 * penalty)


def _decay(x: Floats, tau: Any) -> Floats:
    return np.asarray(np.exp(-np.minimum(x / tau, 50)), dtype=np.float64)


def _power(x: Floats, exponent: Any) -> Floats:
    return np.asarray((x + 1) ** -exponent, dtype=np.float64)


def _search(
    points: Points,
    name: str,
    shape: Callable[[Floats, Any], Floats],
    bounds: tuple[float, float],
) -> tuple[dict[str, float], float]:
    """Try the shape's own parameter on a coarse grid, then on finer ones around the best."""
    for _ in range(3):
        grid = np.geomspace(*bounds, _GRID)
        level, amplitude, losses = _regress(points, shape(points.x, grid[:, None]))
        best = int(np.argmin(losses))
        bounds = float(grid[max(best - 1, 0)]), float(grid[min(best + 1, _GRID - 1)])
    found = {"level": level[best], "amplitude": amplitude[best], name: grid[best]}
    return {key: float(value) for key, value in found.items()}, float(losses[best])


def _weights(residuals: Floats, error: Floats) -> Floats:
    return 1 / (_FREEDOM * error**2 + residuals**2)


def _regress(points: Points, shapes: Floats) -> tuple[Floats, Floats, Floats]:
    """For each row of ``shapes``: the level and amplitude that fit, and their loss.

    This is Gauss-Newton on the logarithms, reweighted at each step for the robust loss.
    """
    timing = np.exp(points.y)
    fitted = np.broadcast_to(timing, shapes.shape)
    residuals = np.zeros(shapes.shape)
    for _ in range(_REWEIGHTINGS):
        weights = _weights(residuals, points.error) / fitted**2
        weights /= weights.sum(axis=1, keepdims=True)
        target = fitted * (1 + residuals)
        mean_shape = (weights * shapes).sum(axis=1)
        centred = shapes - mean_shape[:, None]
        variance = np.maximum((weights * centred**2).sum(axis=1), 1e-12)
        amplitude = (weights * centred * target).sum(axis=1) / variance
        level = (weights * target).sum(axis=1) - amplitude * mean_shape
        fitted = np.maximum(level[:, None] + amplitude[:, None] * shapes, timing.min() / 10)
        residuals = points.y - np.log(fitted)
    return level, amplitude, loss(residuals, points.error).sum(axis=1)


def step_curve(points: Points, edges: NDArray[np.intp]) -> Curve:
    """The best steps, as a JIT makes them. Point ``i`` spans ``edges[i]`` to ``edges[i + 1]``."""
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


def with_exact_breaks(
    curve: Curve, logs: Floats, runs: Sequence[int], edges: NDArray[np.intp]
) -> Curve:
    """Move each break from a bin's edge to the very request, using those rows of ``logs``."""
    levels, breaks = np.log(curve.parameters["levels"]), list(curve.parameters["breaks"])
    for index, edge in enumerate(np.searchsorted(edges, breaks)):
        first = max(int(edges[edge - 1]), breaks[index - 1] if index else 0) + 1
        window = logs[:, first : edges[edge + 1] - 1][list(runs)]
        gain = (np.abs(window - levels[index]) - np.abs(window - levels[index + 1])).sum(axis=0)
        breaks[index] = first + int(np.argmin(np.concatenate([[0.0], gain.cumsum()])))
    return replace(curve, parameters={**curve.parameters, "breaks": breaks})
