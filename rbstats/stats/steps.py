"""Where one noisy series steps from level to level.

Values are in units of the series' noise. A cut is the index of the first point at a new level.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats.diagnostics import MAD_TO_SD
from rbstats.stats.ranks import doubled_ranks

SHORTEST = 2  # Points in a segment.
_LEAST_NOISE = 1e-7  # An exact count has none, and every change in it is real.
_PROPOSAL_Z = 4.0
_LEVEL_COST = 6.5  # Twice the log likelihood that a level must add, over -log(its share of points).
_LEAST_RHO = 0.3  # Real machines wander, even where a hundred points do not show it.
_FURTHEST = 4.5  # Wandering noise has no larger a standard deviation.


def noise_of(values: Floats) -> float:
    """The standard deviation, from successive differences so that steps barely count."""
    jumps = np.abs(np.diff(values))
    usual = float(np.interp(0.8 * (len(jumps) - 1), np.arange(len(jumps)), np.sort(jumps))) / 1.812
    # Coarsely rounded timings are mostly equal, and flicker by one unit now and then.
    flickers = jumps[:-1][(values[:-2] == values[2:]) & (jumps[:-1] > 0)]
    if len(flickers) >= 2 and np.mean(jumps == 0) > 0.5:
        usual = max(usual, float(flickers.min()) / 2)
    return max(usual, _LEAST_NOISE)


def calm_noise_of(values: Floats) -> float:
    """Likewise, where up to half of the differences may be steps or spikes."""
    return min(noise_of(values), 1.6 * median(np.abs(np.diff(values))) or math.inf)


def means_and_error(samples: Sequence[Floats]) -> tuple[Floats, float]:
    """The mean of each point's runs, with outliers drawn in, and its standard error."""
    within = np.concatenate([each - median(each) for each in samples])
    reach = 3 * float(np.quantile(np.abs(within), 0.75))
    tamed = [each.clip(median(each) - reach, median(each) + reach) for each in samples]
    variance = sum(each.var() * len(each) for each in tamed) / (len(within) - len(samples))
    return np.array([each.mean() for each in tamed]), math.sqrt(variance / min(map(len, samples)))


def levels_of(values: Floats, cuts: Sequence[int]) -> Floats:
    """The median of each point's segment."""
    edges = [0, *cuts, len(values)]
    return np.repeat([median(values[a:b]) for a, b in pairwise(edges)], np.diff(edges))


def median(values: Floats) -> float:
    """Several times quicker than NumPy's on the short arrays that a history has thousands of."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def spread_of(residuals: Floats) -> float:
    """The noise of one stretch, where that is more than the whole series' noise."""
    return max(1.0, MAD_TO_SD * median(np.abs(residuals)))


def without_outliers(values: Floats, levels: Floats) -> Floats:
    reach = 3 * spread_of(values - levels)
    return np.clip(values, levels - reach, levels + reach)


def misfit(residuals: Floats) -> Floats:
    """Minus the log density of Student's t(4), under which an outlier counts for little."""
    return 2.5 * np.log1p(residuals**2 / 3)


def widening(residuals: Floats, segment_count: int) -> float:
    """How much autocorrelation widens the standard error of a level.

    It is that of the ranks, plus what fitting the levels took away, shrunk toward a usual 0.1.
    """
    size = len(residuals)
    ranks = doubled_ranks(residuals)[0] - (size + 1.0)
    seen = float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1))
    rho = min(max((size * seen + 2 * segment_count + 30 * 0.1) / (size + 30), 0.0), 0.7)
    return math.sqrt((1 + rho) / (1 - rho))


def find_cuts(values: Floats) -> list[int]:
    """Propose cuts freely, keep those that wandering noise does not explain, and place them."""
    without_spikes = np.pad(np.sort(sliding_window_view(values, 3))[:, 1], 1, "edge")
    proposed = _proposed(without_spikes)
    tamed = without_outliers(values, levels_of(without_spikes, proposed))
    edges = [0, *_best_cuts(tamed, proposed, _cost_if_wandering), len(values)]
    for index in range(1, len(edges) - 1):
        chances = place_chances(values, *edges[index - 1 : index + 2])
        edges[index] = edges[index - 1] + int(chances.cumsum().searchsorted(0.5))
    return edges[1:-1]


def find_cuts_in_known_noise(values: Floats) -> list[int]:
    """Where the noise is exactly 1 and does not wander, even one point can be a level."""
    each = 4 + 2 * math.log(len(values))
    return _best_cuts(
        values, range(1, len(values)), lambda off, sizes: float(off @ off) + each * len(sizes)
    )


def _proposed(values: Floats) -> list[int]:
    """Where the means of the points before and after differ most, for windows of 3, 6, 12..."""
    size, sums = len(values), np.append(0, values.cumsum())
    at, cuts = np.arange(SHORTEST, size - SHORTEST + 1), set[int]()
    for width in 3 * 2 ** np.arange(int(math.log2(size / 3)) + 1):
        m, n = np.minimum(width, at), np.minimum(width, size - at)
        shift = (sums[at + n] - sums[at]) / n - (sums[at] - sums[at - m]) / m
        z = np.abs(shift) / np.sqrt(1 / m + 1 / n)
        is_peak = (z > _PROPOSAL_Z) & (z >= np.append(0, z[:-1])) & (z >= np.append(z[1:], 0))
        for index in np.flatnonzero(is_peak).tolist():
            cut, near = index + SHORTEST, z[max(0, index - width + 1) : index + width]
            if z[index] == near.max() and not cuts & {cut - 1, cut + 1}:
                cuts.add(cut)
    return sorted(cuts)


def _best_cuts(
    values: Floats, proposed: Iterable[int], cost: Callable[[Floats, NDArray[np.intp]], float]
) -> list[int]:
    """Take the weakest cut away until none is left, and keep the best fit on that path.

    Fitted steps soak up the wandering that made them, and so hide it. So ``cost`` judges each fit
    by its own residuals, and the sizes of its segments.
    """
    edges, path = np.array([0, *proposed, len(values)]), []
    while True:
        sizes = edges[1:] - edges[:-1]
        means = np.add.reduceat(values, edges[:-1]) / sizes
        path.append((cost(values - means.repeat(sizes), sizes), edges))
        if len(sizes) == 1:
            return list(min(path, key=lambda fit: fit[0])[1][1:-1].tolist())
        strengths = (means[1:] - means[:-1]) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])
        edges = np.delete(edges, strengths.argmin() + 1)


def _cost_if_wandering(residuals: Floats, sizes: NDArray[np.intp]) -> float:
    """The misfit under AR(1) noise. Short levels cost most, since they can lie in most places."""
    size = len(residuals)
    if residuals @ residuals > size * _FURTHEST**2:
        return math.inf
    # A steady slope is no wandering, so it is left out of the autocorrelation.
    line = np.arange(size) - (sizes.cumsum() - (sizes + 1) / 2).repeat(sizes)
    flat = residuals - line * (line @ residuals) / (line @ line)
    rho = max(_LEAST_RHO, flat[1:] @ flat[:-1] / (flat @ flat + 1e-3))
    fresh = residuals[1:] - rho * residuals[:-1]
    unexplained = fresh @ fresh + (1 - rho**2) * residuals[0] ** 2 + 1e-3
    return float(size * math.log(unexplained) + _LEVEL_COST * np.log(size / sizes).sum())


def place_chances(values: Floats, start: int, cut: int, stop: int) -> Floats:
    """The posterior chance that a step lies at each index from ``start`` up to ``stop``."""
    old, new = (values[start:stop] - median(x) for x in (values[start:cut], values[cut:stop]))
    scale = spread_of(np.append(old[: cut - start], new[cut - start :]))
    fits = np.append(0, (misfit(new / scale) - misfit(old / scale)).cumsum()[:-1])
    # A level that is already shorter than the others may stay so.
    fits[: min(SHORTEST, cut - start)] = fits[len(old) - min(SHORTEST, stop - cut) + 1 :] = -np.inf
    chances: Floats = np.exp(fits - fits.max())
    return chances / float(chances.sum())
