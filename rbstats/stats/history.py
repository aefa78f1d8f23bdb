"""The changes, blips and drifts in a suite of series. docs/history.md has the method."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats import steps
from rbstats.stats.drifts import Ramp, find_ramps
from rbstats.stats.ranks import doubled_ranks, nth_sum
from rbstats.stats.steps import calm_noise_of, levels_of, median, noise_of

FEWEST_POINTS = 10
_FEWEST_WITH_RUNS = 5
LONGEST_BLIP = 8
_INTERVAL_Z = 2.6  # Covers 95%, given that the place was chosen to make the step look large.
_ODDS = 300  # A step moves to a shared place unless its own is this many times as likely.
SHORT = 40  # Points, as in a history of releases.
_RECENT = 100  # The points whose noise the newest is judged by.


@dataclass(frozen=True)
class Step:
    """A change of ``size``, first seen at ``at``, and surely from ``earliest`` to ``latest``."""

    at: int
    size: float
    low: float
    high: float
    earliest: int
    latest: int


@dataclass(frozen=True)
class Blip:
    """The points from ``first`` to ``last`` lay ``size`` away from those on both sides."""

    first: int
    last: int
    size: float


@dataclass(frozen=True)
class LastPoint:
    """How far the last point is from the level before it, and how far noise takes a point."""

    level: float
    size: float
    noise: float
    calm_noise: float  # Without the spikes.
    limit: float


@dataclass(frozen=True)
class SeriesFit:
    """Indices count the series' own points, and sizes are differences of its values."""

    steps: list[Step]
    blips: list[Blip]
    drifts: list[Ramp]
    fitted: Floats
    noise: float
    newest: LastPoint
    shares_noise: bool  # Whether it rises and falls with other series from point to point.


@dataclass(frozen=True)
class _Draft:
    """One series on its way through the search."""

    places: NDArray[np.intp]  # Of its points, among the suite's.
    measured: Floats
    values: Floats  # In units of ``noise``, less the noise that its peers share and any drift.
    noise: float
    cuts: list[int]
    ramps: Sequence[Ramp] = ()
    shares_noise: bool = False
    is_by_runs: bool = False  # Whether the spread of each point's runs gave the noise.

    @property
    def residuals(self) -> Floats:
        return self.values - levels_of(self.values, self.cuts)

    @property
    def widening(self) -> float:
        return 1.0 if self.is_by_runs else steps.widening(self.residuals, len(self.cuts) + 1)


def analyse_suite(
    suite: Floats, samples: Sequence[Sequence[Floats]] = ()
) -> list[SeriesFit | None]:
    """A row is a series of logarithms, NaN where it lacks a point. None for too short a one.

    ``samples`` may have, for each row, the logarithms of the runs at each of its points.
    """
    rows = zip(suite, samples or [()] * len(suite), strict=True)
    first = {row: draft for row, each in enumerate(rows) if (draft := _draft_of(*each))}
    drafts = list(_without_shared_noise([*first.values()], suite.shape[1]))
    shared = _shared_places(drafts, suite.shape[1])
    drafts = [_without_drifts(_tested_at(draft, shared), shared) for draft in drafts]
    found = dict(zip(first, map(_finished, drafts), strict=True))
    return [found.get(row) for row in range(len(suite))]


def _draft_of(row: Floats, runs: Sequence[Floats]) -> _Draft | None:
    places = np.flatnonzero(~np.isnan(row))
    values, is_young = row[places], len(places) < FEWEST_POINTS
    if len(runs) >= _FEWEST_WITH_RUNS and min(map(len, runs)) >= 3:
        means, error = steps.means_and_error(runs)
        # A night's runs share its machine, so points may differ by more than their runs explain.
        # They differ by less if, say, each first run is cold. Either way the spread is no guide.
        between = 1.05 * median(np.abs(np.diff(means)))
        is_explained = between < 1.5 * error
        is_near = between < 3 * error if is_young else is_explained and error < 2 * noise_of(values)
        if is_near and error > 1e-9:
            noise = max(error, between) if is_explained else 2 * between
            cuts = steps.find_cuts_in_known_noise(means / noise)
            return _Draft(places, values, means / noise, noise, cuts, is_by_runs=True)
    return None if is_young else _first_draft(places, values)


def _first_draft(places: NDArray[np.intp], values: Floats) -> _Draft:
    # In a short history, more than a fifth of the points may be steps.
    noise = calm_noise_of(values) if len(values) <= SHORT else noise_of(values)
    centred = values - median(values)
    start = _just_reverted(centred / noise)
    cuts = steps.find_cuts(centred[:start] / noise) + ([start, len(values) - 1] if start else [])
    noise = min(noise, noise_of(values - levels_of(values, cuts)))
    return _Draft(places, values, centred / noise, noise, cuts)


def _just_reverted(values: Floats) -> int | None:
    """Where a blip began that only the last point has ended: one point cannot form a segment."""
    away = values[-2::-1] - values[-1]
    length = int(np.argmin(np.append(away * np.sign(away[0]) > 6, False)))
    start = len(values) - 1 - length
    if not 2 <= length <= LONGEST_BLIP or start < 6:
        return None
    return start if abs(median(values[start - 6 : start]) - values[-1]) < 3 else None


def _without_shared_noise(drafts: list[_Draft], size: int) -> Iterator[_Draft]:
    """A slow night slows many benchmarks. Where peers show which nights were, take that out."""
    residuals = np.full((len(drafts), size), np.nan)
    for row, draft in enumerate(drafts):
        residuals[row, draft.places] = draft.residuals
    jumps = np.clip(np.diff(residuals), -4, 4)
    known, jumps = (~np.isnan(jumps)).astype(float), np.nan_to_num(jumps)
    squares = np.square(jumps)
    for row, draft in enumerate(drafts):
        spread = np.sqrt((known @ squares[row]) * (squares @ known[row]))
        likeness = (jumps @ jumps[row]) / (spread + 1e-9) * (known @ known[row] >= 30)
        likeness[row] = 0
        peers = np.argsort(-likeness)[:25]
        peers = peers[likeness[peers] > 0.4]
        yield _adjusted(draft, residuals[peers][:, draft.places]) if len(peers) >= 3 else draft


def _adjusted(draft: _Draft, peers: Floats) -> _Draft:
    counts = np.count_nonzero(~np.isnan(peers), axis=0)
    ordered, columns = np.sort(peers, axis=0), np.arange(peers.shape[1])
    middle = (ordered[counts // 2 - (counts % 2 == 0), columns] + ordered[counts // 2, columns]) / 2
    common = np.where(counts >= 3, middle, 0.0)
    own, theirs = np.clip(np.diff(draft.residuals), -6, 6), np.clip(np.diff(common), -6, 6)
    quieter = (draft.values - common * (own @ theirs) / (theirs @ theirs + 1e-9)) * draft.noise
    if noise_of(quieter) >= 0.8 * draft.noise:
        return draft
    return replace(_first_draft(draft.places, quieter), measured=draft.measured, shares_noise=True)


def _without_drifts(draft: _Draft, shared: Sequence[int]) -> _Draft:
    blips = _blips(draft.values, draft.cuts)
    around = {cut for blip in blips for cut in (blip.first, blip.last + 1)}
    calm = draft.values.copy()
    for blip in blips:
        calm[blip.first : blip.last + 1] -= blip.size
    lasting = [cut for cut in draft.cuts if cut not in around]
    ramps, kept = find_ramps(calm, lasting, draft.places.searchsorted(shared).tolist())
    values = draft.values - _trend(ramps, len(calm))
    return replace(draft, values=values, cuts=sorted({*kept, *around}), ramps=ramps)


def _trend(ramps: Sequence[Ramp], size: int) -> Floats:
    return sum((ramp.at(np.arange(float(size))) for ramp in ramps), np.zeros(size))


def _shared_places(drafts: Sequence[_Draft], size: int) -> list[int]:
    """Where three or more series change within a point of each other, and not by chance."""
    counts, present = np.zeros(size), np.zeros(size)
    for draft in drafts:
        counts[draft.places[draft.cuts]] += 1
        present[draft.places] += 1
    shared = []
    while counts.any():
        near = np.convolve(counts, [1, 1.001, 1], "same")
        middle = int(near.argmax())
        window = slice(max(0, middle - 1), middle + 2)
        place, together = window.start + int(counts[window].argmax()), int(counts[window].sum())
        counts[window] = 0
        expected = 3 * (counts.sum() + 1) * present[place] / present.sum()
        if together < 3 or _poisson_tail(together, expected) * size > 0.05:
            break
        shared.append(place)
    return shared


def _poisson_tail(count: int, mean: float) -> float:
    terms = range(count, count + 50 + int(2 * mean))
    return sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in terms)


def _tested_at(draft: _Draft, shared: Sequence[int]) -> _Draft:
    """Where the suite changed, a series needs less evidence: the place was not searched for."""
    if not shared:
        return draft
    edges, settled = [0, *draft.cuts, len(draft.values)], {0, len(draft.values)}
    needed = _INTERVAL_Z * draft.widening
    for cut in draft.places.searchsorted(shared).tolist():
        if cut in edges:
            settled.add(cut)
            continue
        after = int(np.searchsorted(edges, cut))
        movable = [i for i in (after - 1, after) if edges[i] not in settled]
        if moved := [i for i in movable if _may_lie_at(draft.values, edges[i - 1 : i + 2], cut)]:
            edges[moved[0]] = cut
        elif (
            _rank_z(draft.values[edges[after - 1] : cut], draft.values[cut : edges[after]]) > needed
        ):
            edges.insert(after, cut)
        settled.add(cut)
    return replace(draft, cuts=edges[1:-1])


def _may_lie_at(values: Floats, edges: Sequence[int], cut: int) -> bool:
    chances = steps.place_chances(values, *edges)
    return bool(chances[cut - edges[0]] > chances.max() / _ODDS)


def _rank_z(before: Floats, after: Floats) -> float:
    m, n = len(before), len(after)
    ranks = doubled_ranks(np.concatenate([before, after]))[0] / 2
    return abs(float(ranks[:m].sum()) - m * (m + n + 1) / 2) / math.sqrt(m * n * (m + n + 1) / 12)


def _blips(values: Floats, cuts: Sequence[int]) -> list[Blip]:
    """The short segments after which the series came back to about where it was."""
    edges, levels = [0, *cuts, len(values)], levels_of(values, cuts)
    blips: list[Blip] = []
    for index, start in enumerate(cuts, 1):
        if blips and start <= blips[-1].last + 1:
            continue
        for stop in edges[index + 1 : -1]:
            if stop - start > LONGEST_BLIP:
                break
            before, after = levels[start - 1], levels[stop]
            size = median(values[start:stop]) - (before + after) / 2
            if abs(after - before) < abs(size) / 3:
                blips.append(Blip(start, stop - 1, float(size)))
                break
    return blips


def _finished(draft: _Draft) -> SeriesFit:
    size, noise = len(draft.values), draft.noise
    blips = _blips(draft.values, draft.cuts)
    calm = np.ones(size, bool)
    for blip in blips:
        calm[blip.first : blip.last + 1] = False
    # A blip may end on a new level, so its end stays a candidate for a step.
    own = np.flatnonzero(calm)
    found = _steps(draft, own, set(own.searchsorted([blip.first for blip in blips]).tolist()))
    trend = _trend(draft.ramps, size) * noise
    fitted = np.zeros(size)
    fitted[own] = levels_of((draft.measured - trend)[own], [step.at for step in found])
    for blip in blips:
        fitted[blip.first : blip.last + 1] = fitted[blip.first - 1]
    return SeriesFit(
        [_rescaled(step, own.tolist(), noise) for step in found],
        [replace(blip, size=blip.size * noise) for blip in blips],
        [replace(ramp, rise=ramp.rise * noise) for ramp in draft.ramps],
        fitted + trend,
        noise_of(draft.measured),
        _newest(draft.measured[own], (fitted + trend)[own], [step.at for step in found]),
        draft.shares_noise,
    )


def _rescaled(step: Step, indices: Sequence[int], noise: float) -> Step:
    sizes = step.size * noise, step.low * noise, step.high * noise
    return Step(indices[step.at], *sizes, indices[step.earliest], indices[step.latest])


def _steps(draft: _Draft, own: NDArray[np.intp], returns: set[int]) -> list[Step]:
    """Size each cut. One whose interval includes no change marks only a change in the noise."""
    values, widening = draft.values[own], draft.widening
    cuts = sorted(set(own.searchsorted(draft.cuts).tolist()))
    while True:
        edges = [0, *cuts, len(values)]
        found = [
            _step(values, edges[i : i + 3], widening, draft.is_by_runs) for i in range(len(cuts))
        ]
        doubtful = [
            step
            for step in found
            if step.low * step.high <= 0
            or (step.at in returns and min(abs(step.low), abs(step.high)) < 1)
        ]
        if not doubtful:
            return found
        cuts = [cut for cut in cuts if cut != min(doubtful, key=lambda step: abs(step.size)).at]


def _step(values: Floats, edges: Sequence[int], widening: float, is_by_runs: bool) -> Step:
    """Hodges and Lehmann's estimate, with the rank interval."""
    start, cut, stop = edges
    m, n = cut - start, stop - cut
    reach = _INTERVAL_Z * widening * math.sqrt(m * n * (m + n + 1) / 12)
    outside = math.floor(m * n / 2 - reach)
    positions = [(m * n - 1) // 2, m * n // 2, max(outside, 0), m * n - 1 - max(outside, 0)]
    lower, upper, low, high = nth_sum(values[cut:stop], -values[start:cut], positions)
    size = (lower + upper) / 2
    # A few points give ranks no interval, or one that a single outlier sets. The noise then does.
    if (
        is_by_runs
        or outside < 0
        or (min(m, n) <= LONGEST_BLIP and low * high <= 0 and abs(size) > 6)
    ):
        error = _INTERVAL_Z * widening * math.sqrt(1 / m + 1 / n)
        low, high = size - error, size + error
    earliest = latest = cut
    if min(m, n) >= steps.SHORTEST:
        chances = steps.place_chances(values, start, cut, stop) ** (1 / widening)
        earliest, latest = start + chances.cumsum().searchsorted(
            np.array([0.025, 0.975]) * chances.sum()
        )
    return Step(cut, size, low, high, min(cut, int(earliest)), max(cut, int(latest)))


def _newest(measured: Floats, fitted: Floats, cuts: Sequence[int]) -> LastPoint:
    """Judged as measured: what its peers share may be a regression of the whole suite."""
    # A level that rests on one earlier point is not yet the usual one.
    end = cuts[-1] if cuts and len(measured) - cuts[-1] < 3 else len(measured) - 1
    last_cut = max((cut for cut in cuts if cut < end), default=0)
    residuals = (measured - fitted)[:end]
    level = float(fitted[end - 1]) + median(residuals[last_cut:])
    start = max(last_cut if end - last_cut >= 30 else 0, end - _RECENT)
    recent = measured[start : max(end, 2)]
    noise, calm, away = noise_of(recent), calm_noise_of(recent), np.abs(residuals[start:])
    if np.all(np.abs(measured[-2:] - level) > 3 * calm):  # Lone spikes do not explain two in a row.
        limit = max(3 * calm, float(np.quantile(np.minimum(away, np.roll(away, 1)), 0.97)))
    else:
        limit = max(3 * noise, float(np.quantile(away, 0.97)))
    return LastPoint(level, float(measured[-1]) - level, noise, calm, limit)
