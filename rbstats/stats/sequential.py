"""Looking at paired runs again and again, without raising false alarms.

Each level is the largest at which no more than alpha of all simulated paths of noise ever reject.
Mirrored sets get a t interval at one level throughout (Pocock's rule), which decides early. Blocks
that were only shuffled get a signed-rank interval at the level c * n / N, after block n of N.
"""

from __future__ import annotations

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from rbstats.model.units import Floats
from rbstats.stats import mirrored

_PATHS = 24_000
_SAFETY = 0.99  # About the simulation's own error, taken on the side of fewer false alarms.
_SAFETY_OF_T = 0.9  # That, and the trimming of long recordings, which the simulation leaves out.
_MOST_STEPS = 100  # With a larger budget, each simulated step stands for several blocks.
_OVERSHOOT = 0.5826  # Siegmund's constant: how far a walk's first step past a bound lands.
_LEAST_SIMULATED = 0.01  # A smaller alpha, or a longer budget, is shared evenly among the looks.


@lru_cache(maxsize=256)
def steady_level(budget: int, set_size: int, alpha: float) -> float:
    """The two-sided level of the t interval, for a look after each mirrored set."""
    from scipy.special import stdtr

    first, last = mirrored.fewest_pairs(set_size) // set_size, math.ceil(budget / set_size)
    if alpha < _LEAST_SIMULATED or not first < last <= _MOST_STEPS:
        return alpha / max(1, last - first + 1)
    dice, least = np.random.default_rng(0), np.ones(2 * _PATHS)
    totals, squares = np.zeros((set_size, len(least))), np.zeros(len(least))
    for sets in range(1, last + 1):
        noise = dice.standard_normal(totals.shape)
        totals, squares = totals + noise, squares + (noise**2).sum(axis=0)
        if sets >= first:
            freedom = set_size * (sets - 1)
            variance = (squares - (totals**2).sum(axis=0) / sets) / freedom
            t = np.abs(totals.sum(axis=0)) / np.sqrt(variance * set_size * sets)
            near = t > mirrored.critical_t(freedom, alpha)
            least[near] = np.minimum(least[near], 2 * stdtr(freedom, -t[near]))
    return float(np.quantile(least, _SAFETY_OF_T * alpha))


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
