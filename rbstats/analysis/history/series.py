"""A series, and what the search found in it: in its own units, and by the names of its points."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal

import numpy as np

from rbstats.analysis.result import Entries, Entry, key
from rbstats.model.metrics import Metric
from rbstats.model.run import Run
from rbstats.model.units import Direction, Floats
from rbstats.stats.history import FEWEST_POINTS, SeriesFit, Step, analyse_suite

Verdict = Literal["worse", "better"]


@dataclass(frozen=True, eq=False, repr=False)
class Commit(Entry):
    """A commit's ``hash``, and the first line of its message, ``subject``."""

    hash: str
    subject: str


@dataclass(frozen=True, eq=False, repr=False)
class Change(Entry):
    """A lasting step.

    Attributes:
        at, after: The first point at the new level, and the one before it.
        ratio, low, high: The new level over the old, with its 95% interval. None from a level
            of zero, and a series that has zeros gets no interval.
        verdict: ``worse`` or ``better``.
        earliest, latest: Between these lies the first point at the new level, 9 times in 10.
        old, new: The two levels.
        commits: Those that ``at`` has and ``after`` lacks, oldest first, where they are known.
    """

    at: str
    after: str
    ratio: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    earliest: str
    latest: str
    old: float
    new: float
    commits: Entries[Commit]
    is_like_shared_noise: bool = field(repr=False)  # No larger than the suite's usual swings.


@dataclass(frozen=True, eq=False, repr=False)
class Stretch(Entry):
    """A blip or a drift, from its first point, ``from_``, to its last, ``to``.

    ``ratio`` is a blip's level over that around it, or a drift's end over its start, and
    ``verdict`` is ``worse`` or ``better``.
    """

    from_: str
    to: str
    ratio: float | None
    verdict: Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Newest(Entry):
    """A series' last point, ``at``: its ``value``, the ``level`` before it, and their ``ratio``.

    ``verdict`` is ``worse``, ``better``, ``usual``, ``too-few-points``, or ``not-comparable``
    if its runs did different work from those before.
    """

    verdict: Verdict | Literal["usual", "too-few-points", "not-comparable"]
    ratio: float | None
    at: str
    value: float
    level: float | None
    bounds: Sequence[float] = field(default=(), repr=False)  # Of the value, by the noise.


@dataclass(frozen=True, eq=False, repr=False)
class Series(Entry):
    """One benchmark over time.

    Attributes:
        name: The benchmark's, or its value of ``per``.
        values, levels: The median of its runs and the fitted level, in step with the history's
            ``order``, and NaN where there is none.
        changes, blips, drifts: Its lasting steps, brief excursions and slow climbs, oldest first.
        newest: Its last point. None if it has no point.
        noise: The standard deviation from point to point, as a share.
        points: How many points it has.
        metric, unit, direction: What was measured, and whether ``lower`` or ``higher`` is better.
    """

    name: str
    followed: Metric = field(repr=False)
    runs_at: Mapping[str, Sequence[Run]] = field(repr=False)
    samples: Sequence[Sequence[float]] = field(repr=False)  # Each point's runs, in a short series.
    values: list[float]
    levels: list[float] = field(default_factory=list)
    changes: Entries[Change] = field(default_factory=Entries)
    blips: Entries[Stretch] = field(default_factory=Entries)
    drifts: Entries[Stretch] = field(default_factory=Entries)
    newest: Newest | None = None
    noise: float | None = None

    @key
    def points(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))

    @key
    def metric(self) -> str:
        return self.followed.name

    @key
    def unit(self) -> str:
        return self.followed.unit

    @key
    def direction(self) -> Direction | None:
        return self.followed.direction


CommitsBetween = Callable[[str, str], Entries[Commit]]


def magnitude(ratio: float | None) -> float:
    """For ranking: halving and doubling are as large as each other."""
    return abs(math.log(ratio)) if ratio else math.inf


def searched(
    suite: Sequence[Series], order: Sequence[str], between: CommitsBetween
) -> list[Series]:
    """Each series with its changes. ``between`` gives the commits after a point, up to another."""
    scales = [_LogScale(series, order) for series in suite]
    fits = analyse_suite(np.array([scale.logs for scale in scales]), [x.samples for x in scales])
    return [scale.with_fit(fit, between) for scale, fit in zip(scales, fits, strict=True)]


def ratio_of(old: float, new: float) -> float | None:
    return 1.0 if old == new else new / old if old else None


class _LogScale:
    """One series as the search sees it, and the way back from indices and logarithms."""

    def __init__(self, series: Series, order: Sequence[str]) -> None:
        values = np.array(series.values)
        # Zero has no logarithm, so a count that reaches it is raised by its smallest other value.
        self._offset = float(min(values[values > 0], default=1.0)) if 0 in values else 0.0
        self._series, self._known = series, ~np.isnan(values)
        self._values: list[float] = values[self._known].tolist()
        self._names = [order[place] for place in np.flatnonzero(self._known).tolist()]
        self.logs = np.log(values + self._offset)
        are_positive = all(min(each) > 0 for each in series.samples)
        self.samples = [np.log(each) for each in series.samples if are_positive]

    def with_fit(self, fit: SeriesFit | None, between: CommitsBetween) -> Series:
        levels = np.full(len(self.logs), np.nan)
        if fit is None:
            return replace(self._series, levels=levels.tolist(), newest=self._young())
        levels[self._known] = self._plain(fit.fitted)
        return replace(
            self._series,
            levels=levels.tolist(),
            changes=Entries(self._change(fit, step, between) for step in fit.steps),
            blips=Entries(self._stretch(fit, x.first, x.last, x.size) for x in fit.blips),
            drifts=Entries(self._stretch(fit, x.start, x.end, x.rise) for x in fit.drifts),
            newest=self._newest(fit) if len(self._values) >= FEWEST_POINTS else self._young(),
            noise=round(fit.noise, 6),
        )

    def _young(self) -> Newest | None:
        if not self._values:
            return None
        *earlier, value = self._values
        level = median(earlier) if earlier else None
        ratio = None if level is None else ratio_of(level, value)
        return Newest("too-few-points", ratio, self._names[-1], value, level)

    def _newest(self, fit: SeriesFit) -> Newest:
        last, sign, count = fit.newest, self._series.followed.sign, len(self._values)
        level, size = last.level, last.size
        for blip in fit.blips[-1:]:
            if blip.last >= count - 3 and sign * blip.size < 0:  # A gain was lost, however brief.
                level, size = level + blip.size, size - blip.size
        # Noise takes a point this far to one side under 1 time in 20. Few points tell it less
        # well, as with Student's t. Old spikes may make a pass harder, but never excuse a loss.
        reach = sign * (2 + 5 / count) * np.round([-last.calm_noise, last.noise], 6)
        return Newest(
            "usual" if abs(size) <= last.limit else self._verdict(size),
            self._grown(level, size),
            self._names[-1],
            self._values[-1],
            float(self._plain(level)),
            self._plain(level + size + reach).tolist(),
        )

    def _change(self, fit: SeriesFit, step: Step, between: CommitsBetween) -> Change:
        names, start = self._names, fit.fitted[step.at - 1]
        return Change(
            at=names[step.at],
            after=names[step.at - 1],
            ratio=self._grown(start, step.size),
            low=None if self._offset else math.exp(step.low),
            high=None if self._offset else math.exp(step.high),
            verdict=self._verdict(step.size),
            earliest=names[step.earliest],
            latest=names[step.latest],
            old=float(self._plain(start)),
            new=float(self._plain(start + step.size)),
            commits=between(names[step.at - 1], names[step.at]),
            is_like_shared_noise=fit.shares_noise and abs(step.size) < 3 * fit.noise,
        )

    def _stretch(self, fit: SeriesFit, first: int, last: int, size: float) -> Stretch:
        ratio = self._grown(fit.fitted[first], size)
        return Stretch(self._names[first], self._names[last], ratio, self._verdict(size))

    def _verdict(self, size: float) -> Verdict:
        return "worse" if size * self._series.followed.sign > 0 else "better"

    def _plain(self, logs: Floats | float) -> Floats:
        values = np.exp(logs) - self._offset
        return np.where(values < self._offset * 1e-9, 0.0, values)

    def _grown(self, start: float, size: float) -> float | None:
        """The ratio of growing by ``size`` from the logarithm ``start``."""
        if not self._offset:
            return math.exp(size)
        return ratio_of(float(self._plain(start)), float(self._plain(start + size)))
