"""Whether a size levels off or keeps growing. docs/memory.md explains the method."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats.ranks import Interval

Kind = Literal["levelling-off", "growing", "too-short"]
Window = tuple[float, float]  # From and to, as shares of the time watched.

FEWEST_SAMPLES = 12
SURE, VERY_SURE = 2.0, 4.0  # Standard errors. The second is for picking one out of many.

_BINS = 60
# Slopes are in shares of the size, over the whole time watched.
LEAST_GROWTH, _SMALL_GROWTH = 0.01, 0.045
# Every fresh process creeps for a while, so a brief run must grow plainly to count as growing.
_BRIEF_SECONDS, _PLAIN_GROWTH = 60, 0.1
_LEAST_NOISE = 1e-4
_CORRELATIONS = 1 - np.geomspace(1, 0.02, 16)
_WHOLE, _EARLY, _LATE, _LAST_THIRD = (0.0, 1.0), (0.0, 0.5), (0.5, 1.0), (2 / 3, 1.0)
_LATE_PARTS = ((0.5, 2 / 3), (2 / 3, 5 / 6), (5 / 6, 1.0))
_WARMING, _MIDDLE, _END = (0.0, 0.4), (0.4, 0.7), (0.7, 1.0)
_LEAST_DROP, _SHORTEST_LIFE = 0.1, 300  # A share of the size, and seconds.


class _Slope(NamedTuple):
    value: float
    error: float


@dataclass(frozen=True, eq=False)
class Curve:
    """One lifetime of a process, as at most 60 medians."""

    time: Floats
    size: Floats
    duration: float
    _fits: dict[Window, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, time: Floats, size: Floats) -> Curve | None:
        """None if there are too few samples. ``time`` is ascending."""
        if len(time) < FEWEST_SAMPLES or time[-1] <= time[0] or np.median(size) <= 0:
            return None
        edges = np.linspace(0, len(time), min(_BINS, len(time)) + 1).astype(int)
        when, medians = _medians(time, edges), _medians(size, edges)
        if (np.diff(when) <= 0).mean() > 0.75 or medians[-len(when) // 3 :].max() <= 0:
            return None
        return cls(when, medians, float(time[-1] - time[0]))

    @property
    def level(self) -> float:
        """The size in the last third."""
        return float(np.median(self.size[self.rows(_LAST_THIRD)])) or float(self.size.mean())

    def rows(self, window: Window) -> slice:
        return slice(*(round(share * len(self.time)) for share in window))

    def fit(self, window: Window) -> Floats:
        """A line's slope, its variance and its likelihood, under each of ``_CORRELATIONS``."""
        if window not in self._fits:
            time, size = self.time[self.rows(window)], self.size[self.rows(window)]
            self._fits[window] = _lines((time - time[0]) / self.duration, size / self.level)
        return self._fits[window]


@dataclass(frozen=True)
class Growth:
    """``rate`` is in the size's unit for each of time's, over the part that ``since`` begins."""

    kind: Kind
    rate: Interval | None = None
    since: float = _LATE[0]


def growth_of(curves: Sequence[Curve], *, sure: float = SURE, timed: bool = True) -> Growth:
    """The class of these lifetimes together. Unless ``timed``, time is the samples' order."""
    if not curves:
        return Growth("too-short")
    is_brief = timed and np.median([each.duration for each in curves]) < _BRIEF_SECONDS
    late = _slope(curves, _LATE)
    rises = late.value > max(sure * late.error, _PLAIN_GROWTH if is_brief else LEAST_GROWTH)
    if rises and _is_spread_out(curves, late) and (window := _steady_part(curves)):
        return Growth("growing", _rate(curves, window), window[0])
    if (not rises and _is_small(late)) or _is_small(_slope(curves, _LAST_THIRD)):
        return Growth("levelling-off")
    return Growth("too-short", _rate(curves, _LATE))


def _is_small(slope: _Slope) -> bool:
    doubt = SURE * slope.error
    return slope.value + doubt < _SMALL_GROWTH and slope.value - doubt / 2 < LEAST_GROWTH


def _is_spread_out(curves: Sequence[Curve], late: _Slope) -> bool:
    """One jump tilts a line too, but only in one of three stretches."""
    return median(_slope(curves, part).value for part in _LATE_PARTS) > late.value / 4


def _steady_part(curves: Sequence[Curve]) -> Window | None:
    """A leak keeps its pace: from the start, or else once the process has warmed up."""
    early, late = _slope(curves, _EARLY), _slope(curves, _LATE)
    if _keeps_up(early, late, SURE):
        return _WHOLE if _keeps_up(late, early, SURE) else _LATE
    # These two are close together, so that growth which is slowing needs a stricter test.
    middle, end = _slope(curves, _MIDDLE), _slope(curves, _END)
    has_warmed = _slope(curves, _WARMING).value > 4 * late.value
    return _LATE if _keeps_up(middle, end, 1 if has_warmed else -0.5) else None


def _keeps_up(before: _Slope, after: _Slope, allowance: float) -> bool:
    """``allowance`` is how many standard errors count in favour of ``after``."""
    doubt = allowance * math.hypot(before.error, after.error)
    return after.value >= 0.72 * before.value and after.value + doubt >= 0.9 * before.value


def _slope(curves: Sequence[Curve], window: Window, scales: Floats | None = None) -> _Slope:
    """The mean slope. How far the size wanders is unknown, so each correlation counts as much as
    it is likely. The error is never less than the lifetimes' own spread shows.
    """
    slopes, variances, likelihoods = np.stack([each.fit(window) for each in curves], axis=1)
    if scales is not None:
        slopes, variances = slopes * scales[:, None], variances * scales[:, None] ** 2
    weights = np.exp(likelihoods.sum(axis=0) - likelihoods.sum(axis=0).max())
    weights /= weights.sum()
    own, count = slopes @ weights, len(curves)
    within = (variances.sum(axis=0) / count**2 + (slopes.mean(axis=0) - own.mean()) ** 2) @ weights
    between = own.var(ddof=1) / count if count > 1 else 0.0
    return _Slope(float(own.mean()), math.sqrt(max(within, between)))


def _rate(curves: Sequence[Curve], window: Window) -> Interval:
    rate, error = _slope(curves, window, np.array([c.level / c.duration for c in curves]))
    return Interval(rate, rate - SURE * error, rate + SURE * error)


def _lines(t: Floats, y: Floats) -> Floats:
    """Generalised least squares under AR(1) errors, with the restricted log-likelihood."""
    rho, count = _CORRELATIONS[:, None], len(t)
    one, t, y = (
        np.hstack([np.sqrt(1 - rho**2) * each[0], each[1:] - rho * each[:-1]])
        for each in (np.ones(count), t, y)
    )
    level = (one**2).sum(axis=1)
    t, y = (each - one * ((one * each).sum(axis=1) / level)[:, None] for each in (t, y))
    spread = (t**2).sum(axis=1) + 1e-12
    slope = (t * y).sum(axis=1) / spread
    squares = ((y - slope[:, None] * t) ** 2).sum(axis=1) + count * _LEAST_NOISE**2
    determinants = np.log(level * spread / (1 - _CORRELATIONS**2))
    likelihood = -((count - 2) * np.log(squares) + determinants) / 2
    return np.array([slope, squares / max(count - 4, 1) / spread, likelihood])


def restarts(time: Floats, size: Floats) -> list[int]:
    """The samples at which the size has fallen far, back toward where it began, and stays down.

    Drops that come every few minutes are the collector's doing, and not restarts.
    """
    steps, found = np.diff(size), [0]
    noise = 1.5 * float(np.median(np.abs(steps - np.median(steps)))) if len(steps) else 0.0
    for at in (
        np.flatnonzero(-steps > np.maximum(_LEAST_DROP * size[:-1], 8 * noise)) + 1
    ).tolist():
        life = size[found[-1] : at]
        before, after = np.median(life[-5:]), np.median(size[at : at + 3])
        if after < (1 - _LEAST_DROP) * before and after < (np.median(life[:3]) + before) / 2:
            found.append(at)
    lives = [time[end] - time[start] for start, end in pairwise(found)]
    return found[1:] if lives and np.median(lives) >= _SHORTEST_LIFE else []


def _medians(values: Floats, edges: NDArray[np.int_]) -> Floats:
    """The median between each edge and the next."""
    ascending = values[np.lexsort((values, np.repeat(edges[:-1], np.diff(edges))))]
    twice_the_middle = edges[:-1] + edges[1:] - 1
    lower, upper = ascending[twice_the_middle // 2], ascending[(twice_the_middle + 1) // 2]
    return np.asarray((lower + upper) / 2)
