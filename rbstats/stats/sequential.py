"""Looking at paired runs after every block, without raising false alarms.

After block n of a budget of N, the signed-rank interval is taken at the level c * n / N. The
constant c is the largest at which no more than alpha of all paths of symmetric noise ever reject.
Ranks do not depend on the shape of the noise, so one simulation serves for every shape.
"""

from __future__ import annotations

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from rbstats.model.units import Floats

_PATHS = 24_000
_SAFETY = 0.99  # About the simulation's own error, taken on the side of fewer false alarms.
_MOST_STEPS = 100  # With a larger budget, each simulated step stands for several blocks.
_OVERSHOOT = 0.5826  # Siegmund's constant: how far a walk's first step past a bound lands.


def look_level(blocks_done: int, budget: int, alpha: float) -> float:
    """The two-sided level of the signed-rank interval after ``blocks_done`` of ``budget`` blocks.

    With these levels, all the looks together raise a false alarm at most ``alpha`` of the time.
    """
    return _last_level(budget, alpha) * min(blocks_done, budget) / budget


def first_decisive_look(budget: int, alpha: float) -> int | None:
    """The fewest blocks that can give a verdict, if all agree; None if the budget is too small."""
    looks = range(1, budget + 1)
    return next((n for n in looks if 2.0 ** (1 - n) <= look_level(n, budget, alpha)), None)


@lru_cache(maxsize=256)
def _last_level(budget: int, alpha: float) -> float:
    steps = min(budget, _MOST_STEPS)
    noise, weights = _paths(steps, alpha)
    p, looks = np.minimum(_rank_p(noise), 1), np.arange(1, steps + 1)[:, None]
    if steps < budget:  # The looks between two steps see z go further, and so a smaller p.
        further = _OVERSHOOT * (1 - math.sqrt(steps / budget)) / np.sqrt(looks)
        p *= np.exp(-np.sqrt(-2 * np.log(p)) * further)
    # A path rejects at some look exactly if c is at least this.
    least = (p * (steps / looks)).min(axis=0)
    levels, which = np.unique(least, return_inverse=True)
    allowed = levels[np.cumsum(np.bincount(which, weights)) <= _SAFETY * alpha]
    # The nudge keeps rounding from putting a p-value on the wrong side of its own level.
    return float(min(alpha, allowed[-1] * (1 + 1e-9) if len(allowed) else levels[0] * (1 - 1e-9)))


def _paths(steps: int, alpha: float) -> tuple[Floats, Floats]:
    """Uniform noise, a path to a column, and the chance that each path stands for.

    Plain draws would seldom reach a small alpha's bound. So each path is tilted toward the bound
    up to one of the looks, and weighted back (importance sampling).
    """
    z = -NormalDist().inv_cdf(alpha / 4)
    looks = np.arange(1, steps + 1)
    tilts = z * np.sqrt(3 / looks)
    aims = np.arange(_PATHS) % steps
    draws = np.random.default_rng(steps).random((steps, _PATHS))
    tilted = 1 + np.log(draws + (1 - draws) * np.exp(-2 * tilts[aims])) / tilts[aims]
    noise = np.where(looks[:, None] <= looks[aims], tilted, 2 * draws - 1)
    # Rejection is symmetric, so a path also stands for its mirror image: hence the cosh.
    scale = np.bincount(aims) * np.exp(-looks * np.log(np.sinh(tilts) / tilts))
    return noise, 1 / (scale[:, None] * np.cosh(tilts[:, None] * noise.cumsum(axis=0))).sum(axis=0)


def _rank_p(noise: Floats) -> Floats:
    """The exact two-sided p-value of each path after each block."""
    values = noise.astype(np.float32)
    p = np.empty(noise.shape)
    rank_sum = np.zeros(noise.shape[1], dtype=np.intp)
    chances = np.ones(1)
    for done in range(1, len(values) + 1):
        # The rank sum is also the number of pairs whose sum is positive.
        rank_sum += (values[:done] > -values[done - 1]).sum(axis=0, dtype=np.uint8)
        chances = (np.pad(chances, (0, done)) + np.pad(chances, (done, 0))) / 2
        p[done - 1] = 2 * chances.cumsum()[np.minimum(rank_sum, len(chances) - 1 - rank_sum)]
    return p
