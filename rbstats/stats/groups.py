"""Do several groups differ? The tests behind ``seeds``, and their power.

SciPy's special functions are imported on use: most comparisons never need them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from rbstats.model.units import Floats
from rbstats.stats.basics import doubled_ranks
from rbstats.stats.power import EFFICIENCY, POWER

Cells = Sequence[Sequence[Floats]]
"""For each group: one sample whose mean is compared, or two whose difference is."""

_MOST_RUNS = 10**6


def kruskal_wallis(groups: Sequence[Floats]) -> float:
    """The p-value, by the chi-square approximation with a correction for ties."""
    from scipy.special import chdtrc

    ranks = doubled_ranks(np.concatenate(groups))[0].astype(np.float64)
    ranks -= ranks.mean()
    if not (total := float(ranks @ ranks)):
        return 1.0
    parts = np.split(ranks, np.cumsum([len(group) for group in groups[:-1]]))
    between = sum(part.sum() ** 2 / len(part) for part in parts)
    return float(chdtrc(len(groups) - 1, (len(ranks) - 1) * between / total))


def intraclass_correlation(groups: Sequence[Floats]) -> float:
    """The share of the variance that lies between the groups, floored at 0."""
    sizes = np.array([len(group) for group in groups])
    count, total = len(groups), int(sizes.sum())
    means = np.array([group.mean() for group in groups])
    between = float(sizes @ (means - np.average(means, weights=sizes)) ** 2) / (count - 1)
    within = _pooled_variance(groups)
    typical_size = (total - float(sizes @ sizes) / total) / (count - 1)
    scale = between + (typical_size - 1) * within
    return max(0.0, (between - within) / scale) if scale > 1e-24 else 0.0


def welch_anova(cells: Cells, *, least_variance: float = 0.0) -> float:
    """The p-value for every group having the same mean, or the same difference of means.

    ``least_variance`` is that of the values' rounding, which ties would otherwise hide.
    """
    from scipy.special import fdtrc

    floor = max(least_variance, 1e-20)
    effects = np.array([c[-1].mean() - (c[0].mean() if len(c) > 1 else 0) for c in cells])
    sizes = np.array([[len(sample) for sample in cell] for cell in cells])
    parts = np.array([[max(s.var(ddof=1), floor) for s in cell] for cell in cells]) / sizes
    weights, spread = _welch_terms(parts, sizes)
    count = len(cells)
    between = float(weights @ (effects - np.average(effects, weights=weights)) ** 2) / (count - 1)
    statistic = between / (1 + 2 * (count - 2) * spread / (count**2 - 1))
    return float(fdtrc(count - 1, (count**2 - 1) / (3 * spread), statistic))


def detectable_spread(cells: Cells, alpha: float, *, by_ranks: bool) -> float | None:
    """The gap between the highest and lowest group that the test finds 80% of the time.

    The other groups are taken to lie halfway, which is hardest. None if no gap could be found.
    """
    sizes = np.array([[len(sample) for sample in cell] for cell in cells], dtype=np.float64)
    return _detectable(_variances(cells), sizes, alpha, by_ranks)


def runs_to_detect(cells: Cells, spread: float, alpha: float, *, by_ranks: bool) -> int:
    """The runs in every cell at which ``spread`` becomes detectable."""
    variances = _variances(cells)

    def suffices(runs: float) -> bool:
        sizes = np.full((len(cells), len(variances)), math.ceil(runs), dtype=np.float64)
        found = _detectable(variances, sizes, alpha, by_ranks)
        return found is not None and found <= spread

    return math.ceil(_least(suffices, 1.5, _MOST_RUNS))


def _pooled_variance(samples: Sequence[Floats]) -> float:
    squares = sum(float(sample.var()) * len(sample) for sample in samples)
    return squares / sum(len(sample) - 1 for sample in samples)


def _variances(cells: Cells) -> Floats:
    return np.array([_pooled_variance(side) + 1e-20 for side in zip(*cells, strict=True)])


def _welch_terms(parts: Floats, sizes: Floats) -> tuple[Floats, float]:
    """Each group's weight, and the sum from which Welch takes the degrees of freedom."""
    weights = 1 / parts.sum(axis=1)
    freedom = 1 / ((parts * weights[:, None]) ** 2 / (sizes - 1)).sum(axis=1)
    return weights, float(((1 - weights / weights.sum()) ** 2 / freedom).sum())


def _detectable(variances: Floats, sizes: Floats, alpha: float, by_ranks: bool) -> float | None:
    from scipy.special import fdtri, ncfdtr

    count = len(sizes)
    weights, spread = _welch_terms(variances / sizes, sizes)
    freedom = (count**2 - 1) / (3 * spread)
    if by_ranks:
        apart = np.split(np.arange(sizes.sum()), np.cumsum(sizes[:-1, 0]).astype(int))
        if sizes.sum() < 100 and kruskal_wallis(apart) > alpha / 2:
            return None
        freedom, weights = float(sizes.sum()) - count, weights * EFFICIENCY**2
    critical = float(fdtri(count - 1, freedom, 1 - alpha))
    shift = _least(lambda nc: not ncfdtr(count - 1, freedom, nc, critical) > 1 - POWER, 1, 1e5)
    return math.sqrt(shift * float(np.sort(1 / weights)[-2:].sum()))


def _least(holds: Callable[[float], bool], low: float, high: float) -> float:
    """By bisection on a log scale, for a condition that stays true once it is."""
    for _ in range(40):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
