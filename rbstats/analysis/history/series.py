"""What was found in each series, in its own units and by the names of its points."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbstats.analysis.history.timeline import Track
from rbstats.analysis.result import Entries, Entry, key
from rbstats.model.metrics import Metric
from rbstats.model.units import Direction, Floats
from rbstats.stats import history as found_in
from rbstats.stats.history import Findings, analyse_suite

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
        earliest, latest: Between these lies the first point at the new level, 19 times in 20.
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
    _like_shared_noise: bool  # No larger than the swings that its series shares with others.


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

    ``verdict`` is ``worse``, ``better``, ``usual``, or ``too-few-points``.
    """

    verdict: Verdict | Literal["usual", "too-few-points"]
    ratio: float | None
    at: str
    value: float
    level: float | None
    _noise: float = 0.0  # Of recent logarithms.


@dataclass(frozen=True, eq=False, repr=False)
class Series(Entry):
    """One benchmark over time.

    Attributes:
        name: The benchmark's, or its value of ``per``.
        points: How many points it has.
        changes, blips, drifts: Its lasting steps, brief excursions and slow climbs, oldest first.
        newest: Its last point. None if it has no point.
        noise: The standard deviation from point to point, as a share.
        metric, unit, direction: What was measured, and whether ``lower`` or ``higher`` is better.
        values, levels: The median of its runs and the fitted level, in step with the history's
            ``order``, and NaN where there is none.
    """

    name: str
    points: int
    changes: Entries[Change]
    blips: Entries[Stretch]
    drifts: Entries[Stretch]
    newest: Newest | None
    noise: float | None
    _track: Track
    _levels: Floats

    @key
    def metric(self) -> str:
        return self._track.metric.name

    @key
    def unit(self) -> str:
        return self._track.metric.unit

    @key
    def direction(self) -> Direction | None:
        return self._track.metric.direction

    @key
    def values(self) -> list[float]:
        return list(map(float, self._track.values))

    @key
    def levels(self) -> list[float]:
        return list(map(float, self._levels))


Between = Callable[[str, str], Entries[Commit]]


def series_of(tracks: Sequence[Track], points: Sequence[str], between: Between) -> Entries[Series]:
    """``between`` gives the commits after one point, up to another."""
    offsets = [_offset(track.values) for track in tracks]
    logs = np.log([track.values + offset for track, offset in zip(tracks, offsets, strict=True)])
    return Entries(
        _Reader(track, points, offset).series(found, between)
        for track, offset, found in zip(tracks, offsets, analyse_suite(logs), strict=True)
    )


def _offset(values: Floats) -> float:
    """Zero has no logarithm, so a count that reaches it is raised by its smallest other value."""
    return float(min(values[values > 0], default=1.0)) if (values == 0).any() else 0.0


def _ratio(old: float, new: float) -> float | None:
    return 1.0 if old == new else new / old if old else None


def _verdict(size: float, metric: Metric) -> Verdict:
    return "worse" if size * metric.sign > 0 else "better"


class _Reader:
    """Turns the indices and logarithms of one series' findings into names and ratios."""

    def __init__(self, track: Track, points: Sequence[str], offset: float) -> None:
        self._track, self._offset = track, offset
        self._places = np.flatnonzero(~np.isnan(track.values))
        self._values = track.values[self._places]
        self._names = [points[place] for place in self._places.tolist()]

    def series(self, found: Findings | None, between: Between) -> Series:
        track, count = self._track, len(self._places)
        levels = np.full(len(track.values), np.nan)
        if found is None:
            newest = self._unjudged() if count else None
            return Series(
                track.name, count, Entries(), Entries(), Entries(), newest, None, track, levels
            )
        levels[self._places] = self._plain(found.fitted)
        fitted = found.fitted
        return Series(
            track.name,
            count,
            Entries(self._change(step, found, between) for step in found.steps),
            Entries(self._stretch(b.first, b.last, fitted[b.first], b.size) for b in found.blips),
            Entries(self._stretch(d.start, d.end, fitted[d.start], d.rise) for d in found.drifts),
            self._newest(found.newest),
            round(found.noise, 6),
            track,
            levels,
        )

    def _plain(self, logs: Floats | float) -> Floats:
        values = np.exp(logs) - self._offset
        return np.where(values < self._offset * 1e-9, 0.0, values)

    def _grown(self, start: float, size: float) -> float | None:
        """The ratio of growing by ``size`` from the logarithm ``start``."""
        if not self._offset:
            return math.exp(size)
        return _ratio(float(self._plain(start)), float(self._plain(start + size)))

    def _change(self, step: found_in.Step, found: Findings, between: Between) -> Change:
        names, start = self._names, found.fitted[step.at - 1]
        return Change(
            at=names[step.at],
            after=names[step.at - 1],
            ratio=self._grown(start, step.size),
            low=None if self._offset else math.exp(step.low),
            high=None if self._offset else math.exp(step.high),
            verdict=_verdict(step.size, self._track.metric),
            earliest=names[step.earliest],
            latest=names[step.latest],
            old=float(self._plain(start)),
            new=float(self._plain(start + step.size)),
            commits=between(names[step.at - 1], names[step.at]),
            _like_shared_noise=found.shares_noise and abs(step.size) < 3 * found.noise,
        )

    def _stretch(self, first: int, last: int, start: float, size: float) -> Stretch:
        verdict = _verdict(size, self._track.metric)
        return Stretch(self._names[first], self._names[last], self._grown(start, size), verdict)

    def _newest(self, newest: found_in.Newest) -> Newest:
        is_usual = abs(newest.size) <= newest.limit
        return Newest(
            "usual" if is_usual else _verdict(newest.size, self._track.metric),
            self._grown(newest.level, newest.size),
            self._names[-1],
            float(self._values[-1]),
            float(self._plain(newest.level)),
            round(newest.noise, 6),
        )

    def _unjudged(self) -> Newest:
        value = float(self._values[-1])
        level = float(np.median(self._values[:-1])) if len(self._values) > 1 else None
        ratio = None if level is None else _ratio(level, value)
        return Newest("too-few-points", ratio, self._names[-1], value, level)
