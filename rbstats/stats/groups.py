"""Do several groups differ? The tests behind ``seeds``, and their power.

Both tests take a stack of experiments as readily as one, so their power is simulated rather
than approximated. SciPy is imported on use: most comparisons never need it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats.power import POWER
from rbstats.stats.ranks import doubled_ranks

Cells = Sequence[Sequence[Floats]]
"""For each group: one sample whose mean is compared, or two whose difference is."""

_Sizes = NDArray[np.intp]

_TRIALS = 2000
_MOST_RUNS = 10**6
_MOST_RANKED = 150  # Beyond this many runs, Kruskal-Wallis acts as an ANOVA with more noise.
_RANKS_EFFICIENCY = 3 / math.pi


def kruskal_wallis(groups: Sequence[Floats]) -> float:
    """The p-value, by the chi-square approximation with a correction for ties."""
    ranks = doubled_ranks(np.concatenate(groups))[0].astype(np.float64)
    sizes = np.array([len(group) for group in groups])
    return float(_kruskal_wallis(ranks[None, :], sizes)[0]) if np.ptp(ranks) else 1.0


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


def anova(cells: Cells, *, least_variance: float = 0.0) -> float:
    """The p-value for every group having the same mean, or the same difference of means.

    This is Box's approximation, as Brunner, Dette and Munk (1997) apply it to groups of unequal
    size and noise. Welch's ANOVA weighs each group by its own variance, so that two runs which
    agree by luck decide the test. Here a group's weight comes from its size alone.

    ``least_variance`` is that of the values' rounding, which ties would otherwise hide.
    """
    floor = max(least_variance, 1e-20)
    effects = np.array([[c[-1].mean() - (c[0].mean() if len(c) > 1 else 0) for c in cells]])
    variances = np.array([[[max(s.var(ddof=1), floor) for s in cell] for cell in cells]])
    return float(_anova(effects, variances, _sizes(cells))[0])


def detectable_spread(cells: Cells, alpha: float, *, by_ranks: bool) -> float | None:
    """The gap between the highest and lowest group that the test finds 80% of the time.

    The other groups are taken to lie halfway, which is hardest. None if no gap could be found.
    """
    variances = _variances(cells)
    power, noise = _power(variances, _sizes(cells), alpha, by_ranks), math.sqrt(variances.sum())
    if power(100 * noise) < POWER:
        return None
    low, high = noise / 1000, 100 * noise
    while high > 1.005 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if power(middle) >= POWER else (middle, high)
    return high


def runs_to_detect(cells: Cells, spread: float, alpha: float, *, by_ranks: bool) -> int:
    """The runs in every cell at which ``spread`` becomes detectable."""
    variances, low, high = _variances(cells), 1, _MOST_RUNS
    while high - low > 1:
        middle = max(low + 1, math.isqrt(low * high))
        power = _power(variances, np.full((len(cells), len(variances)), middle), alpha, by_ranks)
        low, high = (low, middle) if power(spread) >= POWER else (middle, high)
    return high


def _sizes(cells: Cells) -> _Sizes:
    return np.array([[len(sample) for sample in cell] for cell in cells])


def _pooled_variance(samples: Sequence[Floats]) -> float:
    squares = sum(float(sample.var()) * len(sample) for sample in samples)
    return squares / sum(len(sample) - 1 for sample in samples)


def _variances(cells: Cells) -> Floats:
    return np.array([_pooled_variance(side) + 1e-20 for side in zip(*cells, strict=True)])


def _kruskal_wallis(ranks: Floats, sizes: _Sizes) -> Floats:
    from scipy.special import chdtrc

    centred = ranks - ranks.mean(axis=1, keepdims=True)
    between = (np.add.reduceat(centred, sizes.cumsum() - sizes, axis=1) ** 2 / sizes).sum(axis=1)
    statistic = (sizes.sum() - 1) * between / (centred**2).sum(axis=1)
    return np.asarray(chdtrc(len(sizes) - 1, statistic), dtype=np.float64)


def _anova(effects: Floats, variances: Floats, sizes: _Sizes) -> Floats:
    """The axes are the experiment, the group and the side."""
    from scipy.special import fdtrc

    weights = 1 / (1 / sizes).sum(axis=1)
    shares = weights / weights.sum()
    between = (effects - (effects @ shares)[:, None]) ** 2 @ weights
    parts = variances / sizes * weights[:, None]
    noise = parts.sum(axis=2)
    expected = noise @ (1 - shares)  # What ``between`` averages when the groups are alike.
    squares = noise**2 @ (1 - 2 * shares) + (noise @ shares) ** 2
    # Squared variances of few runs are too large, which costs degrees of freedom and most of the
    # power. Twice this is the whole bias; removing it all gives false alarms when noise differs.
    bias = (parts**2 / sizes).sum(axis=2) @ (1 - shares) ** 2
    across = np.minimum((expected**2 - bias) / (squares - bias), len(sizes) - 1)
    within = np.minimum((expected**2 - bias) / bias, (sizes - 1).sum())
    return np.asarray(fdtrc(across, within, between / expected), dtype=np.float64)


def _power(
    variances: Floats, sizes: _Sizes, alpha: float, by_ranks: bool
) -> Callable[[float], float]:
    """The chance of finding each spread under normal noise, when the smallest groups differ."""
    rng, layout = np.random.default_rng(0), np.zeros(len(sizes))
    layout[np.argsort((variances / sizes).sum(axis=1), kind="stable")[-2:]] = -0.5, 0.5
    if by_ranks and sizes.sum() <= _MOST_RANKED:
        runs = rng.normal(0, math.sqrt(variances[0]), (_TRIALS, int(sizes.sum())))

        def p_values(spread: float) -> Floats:
            ranks = (runs + spread * layout.repeat(sizes[:, 0])).argsort().argsort()
            return _kruskal_wallis(ranks.astype(np.float64), sizes[:, 0])
    else:
        variances = variances / (_RANKS_EFFICIENCY if by_ranks else 1)
        errors = rng.normal(0, np.sqrt((variances / sizes).sum(axis=1)), (_TRIALS, len(sizes)))
        seen = variances * rng.chisquare(sizes - 1, (_TRIALS, *sizes.shape)) / (sizes - 1)

        def p_values(spread: float) -> Floats:
            return _anova(errors + spread * layout, seen, sizes)

    return lambda spread: float((p_values(spread) <= alpha).mean())
