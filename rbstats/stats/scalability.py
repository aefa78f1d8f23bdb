"""Gunther's Universal Scalability Law: throughput against concurrency."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rbstats.model.units import Floats

FEWEST_SETTINGS = 4  # One more than the law has parameters.
NEAR_THE_TOP = 0.9
LEVELLED = 0.25  # It has topped out once 1% more load gives under this many % more throughput.


@dataclass(frozen=True, eq=False)
class Scalability:
    """``throughput = rate * n / (1 + contention * (n - 1) + coherency * n * (n - 1))``.

    The top lies within the range that was measured: the law extrapolates badly.
    """

    rate: float
    contention: float
    coherency: float
    scatter: float  # The typical gap between a run and the curve, as a share.
    top: float
    top_at: float
    near_top_at: float  # The least load that gives 90% of the top.
    tops_out: bool

    def at(self, load: Floats) -> Floats:
        return _law(load, self.rate, self.contention, self.coherency)


def _law(n: Floats, rate: float, contention: float, coherency: float) -> Floats:
    cost: Floats = 1 + contention * (n - 1) + coherency * n * (n - 1)
    return np.asarray(rate * n / cost.clip(min=1e-9), dtype=np.float64)


def fit_scalability(load: Floats, throughput: Floats) -> Scalability:
    """By robust least squares on logarithms. Both arrays hold one positive value for each run."""
    from scipy.optimize import least_squares

    scale = max(float(load.max()), 1.0) ** 2

    def residuals(guess: Floats) -> Floats:
        rate, contention, coherency = np.exp(guess[0]), guess[1], guess[2] / scale
        gaps: Floats = np.log(throughput / _law(load, rate, contention, coherency))
        return gaps

    first = float(np.log(throughput / load).max())
    bounds = ([-np.inf, 0, 0], [np.inf, 1, scale])
    fits = (
        least_squares(residuals, [first, start, 0.1], bounds=bounds, loss="soft_l1", f_scale=0.1)
        for start in (0.02, 0.5)
    )
    best = min(fits, key=lambda fit: fit.cost)
    law = float(np.exp(best.x[0])), float(best.x[1]), float(best.x[2]) / scale
    grid = np.geomspace(load.min(), load.max(), 500)
    curve = _law(grid, *law)
    elasticity = np.log(curve[-1] / curve[-2]) / np.log(grid[-1] / grid[-2])
    return Scalability(
        *law,
        scatter=float(np.sqrt(np.mean(residuals(best.x) ** 2))),
        top=float(curve.max()),
        top_at=float(grid[curve.argmax()]),
        near_top_at=float(grid[np.argmax(curve >= NEAR_THE_TOP * curve.max())]),
        tops_out=bool(elasticity < LEVELLED),
    )
