"""Where one noisy series steps from level to level.

Values are in units of the series' noise. A cut is the index of the first point at a new level.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats.ranks import doubled_ranks

SHORTEST = 2  # Points in a segment.
_BLOCK = 50
_LOWER = np.tri(_BLOCK, dtype=np.float32)
_LOWER_HALF = _LOWER - np.eye(_BLOCK, dtype=np.float32) / 2
_TOO_SHORT = np.where(np.tri(_BLOCK, k=1 - SHORTEST), 0, np.inf)
_FAR = 6.5  # Kernel widths, at which its value is as good as none.
_PENALTY = 0.55  # For each cut, times the logarithm of the number of points.
_LEAST_NOISE = 1e-7  # An exact count has none, and every change in it is real.
_EXCURSION = 3.0  # Each point of a short excursion lies this far from its segment's level,
_CLEAR = 6.0  # and their median this far, less for a longer one.
_WANDERING = 0.4  # Autocorrelation from which a step must also stand out from wandering noise.
_STEP_COST = 3.25  # Twice the log likelihood that it must then add, over the log of the points.
_JUMP = 4.5  # Wandering does not go this far from one point to the next.


def noise_of(values: Floats) -> float:
    """The standard deviation, from successive differences so that steps barely count."""
    jumps = np.abs(np.diff(values))
    usual = float(np.quantile(jumps, 0.8)) / 1.812
    # Coarsely rounded timings are mostly equal, and flicker by one unit now and then.
    flickers = jumps[:-1][(values[:-2] == values[2:]) & (jumps[:-1] > 0)]
    if len(flickers) >= 2 and np.mean(jumps == 0) > 0.5:
        usual = max(usual, float(flickers.min()) / 2)
    return max(usual, _LEAST_NOISE)


def calm_noise_of(values: Floats) -> float:
    """Likewise, where up to half of the differences may be steps or spikes."""
    return min(noise_of(values), 1.6 * median(np.abs(np.diff(values))) or math.inf)


def segments(cuts: Sequence[int], size: int) -> Iterator[tuple[int, int]]:
    return pairwise([0, *cuts, size])


def levels_of(values: Floats, cuts: Sequence[int]) -> Floats:
    """The median of each point's segment."""
    bounds = list(segments(cuts, len(values)))
    medians = [median(values[start:stop]) for start, stop in bounds]
    return np.repeat(medians, [stop - start for start, stop in bounds])


def median(values: Floats) -> float:
    """Several times quicker than NumPy's on the short arrays that a history has thousands of."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def spread_of(residuals: Floats) -> float:
    """The noise of one stretch, where that is more than the whole series' noise."""
    return max(1.0, 1.4826 * median(np.abs(residuals)))


def without_outliers(values: Floats, levels: Floats) -> Floats:
    reach = 3 * spread_of(values - levels)
    return np.clip(values, levels - reach, levels + reach)


def misfit(residuals: Floats) -> Floats:
    """Minus the log density of Student's t(4), under which an outlier counts for little."""
    return 2.5 * np.log1p(residuals**2 / 3)


def autocorrelation(residuals: Floats, segment_count: int) -> float:
    """Of ranks at lag one, plus what fitting the levels took away, shrunk toward a usual 0.1."""
    size = len(residuals)
    ranks = doubled_ranks(residuals)[0] - (size + 1.0)
    spread = float(ranks @ ranks)
    seen = float(ranks[1:] @ ranks[:-1]) / spread if spread else 0.0
    shrunk = (size * seen + 2 * segment_count + 30 * 0.1) / (size + 30)
    return min(max(shrunk, 0.0), 0.7)


def widening(rho: float) -> float:
    """How much autocorrelation widens the standard error of a level."""
    return math.sqrt((1 + rho) / (1 - rho))


def partition(values: Floats, width: float, penalty: float) -> list[int]:
    """The cuts that minimise scatter under a Gaussian kernel, plus a penalty for each.

    This is exact. As in PELT (Killick, Fearnhead and Eckley, 2012), starts that can no longer
    win are dropped, so a long series with changes takes linear time.
    """
    size, scaled = len(values), values / width
    best = np.full(size + 1, np.inf)  # Of the points before each index, less their number.
    best[0] = 0.0
    origin = np.zeros(size + 1, np.intp)
    likeness = np.zeros(size)  # Half the kernel's sum over the segment from each start to here.
    lengths = np.arange(size, -size, -1.0).clip(1)
    # What turns likeness into scatter, by end and start.
    weights = sliding_window_view(-2 / lengths, size)[::-1]
    first = 0
    for done in range(0, size, _BLOCK):  # A row for each end in the block; a column for each start.
        end = min(done + _BLOCK, size)
        fresh, count = done - first, end - done
        kernel = _kernel(scaled[first:end] - scaled[done:end, None])
        kernel[:, fresh:] *= _LOWER_HALF[:count, :count]
        scatter = (_LOWER[:count, :count] @ kernel).astype(np.float64)
        scatter[:, ::-1].cumsum(axis=1, out=scatter[:, ::-1])
        scatter += likeness[first:end]
        likeness[first:end] = scatter[-1]
        scatter *= weights[done + 1 : end + 1, first:end]
        scatter[:, fresh:] += _TOO_SHORT[:count, :count]
        ends = best[done + 1 : end + 1]
        ends[:] = (scatter[:, : fresh + 1] + best[first : done + 1]).min(axis=1) + penalty
        # A segment may also start within the block, which may in turn better a later one.
        while ((inner := (scatter[:, fresh:] + best[done:end]).min(axis=1) + penalty) < ends).any():
            np.minimum(ends, inner, out=ends)
        costs = scatter + best[first:end]
        origin[done + 1 : end + 1] = first + costs.argmin(axis=1)
        if count > SHORTEST:  # Judged where the start that beats them is already allowed.
            first += int((costs[-SHORTEST] <= ends[-SHORTEST]).argmax())
    cuts = [int(origin[size])]
    while cuts[-1]:
        cuts.append(int(origin[cuts[-1]]))
    return cuts[-2::-1]


def _kernel(distances: Floats) -> NDArray[np.float32]:
    """Most of a history's arithmetic. Single precision is four times as quick, and enough."""
    near = distances.clip(-_FAR, _FAR).astype(np.float32)
    return np.asarray(np.exp(-near * near))


def find_cuts(values: Floats) -> list[int]:
    """A rough partition shows what the noise is like, and so how to make the real one."""
    size = len(values)
    rough = partition(values, 1.32, 0.6 * math.log(size))
    residuals = values - levels_of(values, rough)
    sample = residuals[:: size // 150 + 1]
    apart = np.abs(sample[:, None] - sample)[np.tri(len(sample), k=-1, dtype=bool)]
    penalty = _PENALTY * math.log(size) * widening(autocorrelation(residuals, len(rough) + 1))
    cuts = placed(values, partition(values, max(0.5, 1.2 * median(apart)), penalty))
    return _beyond_wandering(values, _with_excursions(values, cuts))


def place_chances(values: Floats, start: int, cut: int, stop: int) -> Floats:
    """The posterior chance that a step lies at each index from ``start`` up to ``stop``.

    The two levels are uncertain too, so each is tried at a few values within its error.
    """
    both = values[start:stop]
    before, after = median(values[start:cut]), median(values[cut:stop])
    residuals = both - np.where(np.arange(start, stop) < cut, before, after)
    scale = spread_of(residuals)

    def evidence(level: float, count: int, points: Floats) -> Floats:
        """The log likelihood of the first 0, 1, 2... points, at about this level."""
        tried = level + scale * np.linspace(-2.4, 2.4, 7)[:, None] / math.sqrt(count)
        fits = np.logaddexp.reduce(-misfit((points - tried) / scale).cumsum(axis=1))
        return np.concatenate([[0.0], fits])

    fits = evidence(before, cut - start, both) + evidence(after, stop - cut, both[::-1])[::-1]
    # The last point alone may have ended a blip, and then its step can stay where it is.
    fits[: min(SHORTEST, cut - start)] = fits[len(both) - min(SHORTEST, stop - cut) + 1 :] = -np.inf
    chances: Floats = np.exp(fits[:-1] - np.logaddexp.reduce(fits))
    return chances


def placed(values: Floats, cuts: Sequence[int]) -> list[int]:
    """Each cut at its posterior median."""
    edges = [0, *cuts, len(values)]
    for index in range(1, len(edges) - 1):
        chances = place_chances(values, *edges[index - 1 : index + 2])
        edges[index] = edges[index - 1] + int(chances.cumsum().searchsorted(0.5))
    return edges[1:-1]


def _with_excursions(values: Floats, cuts: Sequence[int]) -> list[int]:
    """Add the stretches too short for the kernel, which cannot see how far off they are."""
    found = set(cuts)
    waiting = list(segments(cuts, len(values)))
    while waiting:
        start, stop = waiting.pop()
        if inner := [start + cut for cut in _excursion(values[start:stop])]:
            found.update(inner)
            waiting += pairwise([start, *inner, stop])
    return sorted(found)


def _excursion(segment: Floats) -> list[int]:
    """The cuts around the clearest short stretch that lies far to one side of the rest."""
    size = len(segment)
    if size < 5:
        return []
    # A point of the segment, since halfway between two levels is no level.
    off = (segment - np.sort(segment)[size // 2]) / max(1.0, noise_of(segment) if size > 20 else 1)
    sides = np.sign(off) * (np.abs(off) > _EXCURSION)
    clearest, around = 0.0, []
    for start, stop in segments((np.flatnonzero(np.diff(sides)) + 1).tolist(), size):
        if not sides[start] or stop - start < 3:
            continue
        distance = abs(median(off[start:stop]))
        at_an_end = start == 0 or stop == size
        needed = _CLEAR if at_an_end else max(_EXCURSION, _CLEAR * math.sqrt(3 / (stop - start)))
        inner = [cut for cut in (start, stop) if SHORTEST <= cut <= size - SHORTEST]
        if distance > max(needed, clearest):
            clearest, around = distance, inner
    return around


def _beyond_wandering(values: Floats, cuts: list[int]) -> list[int]:
    """Drop the steps that autocorrelated noise explains as well.

    Fitted steps soak up the wandering that made them, and so hide it. So the weakest is taken
    away until none is left, and the best fit on that path is kept, each with its own AR(1).
    """
    tamed = without_outliers(values, levels_of(values, cuts))
    jumps = {cut for cut in cuts if abs(tamed[cut] - tamed[cut - 1]) > _JUMP}
    path = [(*_ar_fit(tamed, cuts), cuts)]
    while len(left := path[-1][2]) > len(jumps):
        fewer = (left[:i] + left[i + 1 :] for i, cut in enumerate(left) if cut not in jumps)
        path.append(min((*_ar_fit(tamed, each), each) for each in fewer))
    _, rho, kept = min(path)
    return kept if rho > _WANDERING else cuts


def _ar_fit(values: Floats, cuts: Sequence[int]) -> tuple[float, float]:
    """The penalised misfit of levels with AR(1) noise, and that noise's autocorrelation."""
    edges = np.array([0, *cuts, len(values)])
    sizes = edges[1:] - edges[:-1]
    residuals = values - (np.add.reduceat(values, edges[:-1]) / sizes).repeat(sizes)
    spread = float(residuals @ residuals) + 1e-3
    rho = max(0.0, float(residuals[1:] @ residuals[:-1]) / spread)
    size = len(values)
    return size * math.log(spread * (1 - rho**2)) + _STEP_COST * math.log(size) * len(cuts), rho
