"""Warmup: the curve of several runs' requests, its class and its onset.

docs/warmup.md explains the method.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats.curves import (
    PENALTY,
    SMOOTH_MODELS,
    Curve,
    Points,
    fit_level,
    smooth_curve,
    step_curve,
    with_exact_breaks,
)
from rbstats.stats.diagnostics import MAD_TO_SD

Kind = Literal["flat", "warmup", "slowdown", "no-steady-state", "too-short"]

BAND = 0.05
FEWEST_REQUESTS = 20
FEWEST_RUNS_FOR_INTERVAL = 4

_LEAST_ERROR = 0.01  # Wiggles far inside the band are not the question.
_MODELS = (*SMOOTH_MODELS, "steps")
_RESAMPLES = 120
_TRYOUTS = 15  # The resamples in which a model must come near the best, to be fitted in the rest.
_PENALTY_OVER_COUNTS = 4.5  # Whole runs are independent, as neighbouring bins are not.
_LATE_BINS = 50
_GROWTH = 0.2
_QUANTILES = 12  # Each run's bin is kept as this many quantiles, so resampling costs little.


@dataclass(frozen=True, eq=False)
class Warmup:
    """``onset`` and ``steady`` are None where there is no steady state."""

    kind: Kind
    onset: int | None
    steady: float | None
    length: int
    points: Points
    curves: Sequence[Curve]  # The best first.
    smallest_visible: float = 0.0  # How much slower the start must be to show, as a share.

    def unsettled(self) -> Warmup:
        return replace(self, kind="no-steady-state", onset=None, steady=None)


def classify(points: Points, curves: Sequence[Curve], length: int) -> Warmup:
    """Judge the best of the curves over requests 0 to ``length`` - 1."""
    ranked = sorted(curves, key=lambda curve: curve.score)
    x = np.arange(length) if length <= 10**5 else np.linspace(0, length - 1, 10**5).round()
    typical = ranked[0].at(x.astype(np.float64))
    steady = float(np.median(typical[len(x) * 3 // 4 :]))
    outside = np.flatnonzero(np.abs(typical / steady - 1) > BAND)
    if not len(outside):
        return Warmup("flat", 0, steady, length, points, ranked)
    onset = int(x[outside[-1]]) + 1
    if ranked[0].model == "linear" or onset > length * 2 / 3:
        return Warmup("no-steady-state", None, None, length, points, ranked)
    is_slower = np.log(typical[outside] / steady).sum() > 0
    return Warmup("warmup" if is_slower else "slowdown", onset, steady, length, points, ranked)


def close_rival(found: Warmup) -> Warmup | None:
    """Another class that a curve nearly as good would give."""
    near = (c for c in found.curves[1:] if c.score < found.curves[0].score + PENALTY / 2)
    rivals = (classify(found.points, [curve], found.length) for curve in near)
    return next((rival for rival in rivals if rival.kind != found.kind), None)


def _onset_interval(
    found: Warmup, runs: int, resample: Callable[[np.random.Generator, Collection[str]], Warmup]
) -> tuple[int | None, int | None]:
    """A 95% bootstrap interval. ``resample`` draws the runs anew, and fits the models named.

    A resample that never settles counts as the whole length.
    """
    if found.onset is None or runs < FEWEST_RUNS_FOR_INTERVAL:
        return None, None
    rng = np.random.default_rng(0)
    again = [resample(rng, _MODELS) for _ in range(_TRYOUTS)]
    near = {c.model for f in again for c in f.curves if c.score < f.curves[0].score + 3 * PENALTY}
    again += [resample(rng, near) for _ in range(_RESAMPLES - _TRYOUTS)]
    onsets = [found.length - 1 if each.onset is None else each.onset for each in again]
    low, high = np.percentile(onsets, [1.5, 98.5])  # A bootstrap of few runs is too narrow.
    return min(int(low), found.onset), max(int(np.ceil(high)), found.onset)


@dataclass(frozen=True, eq=False)
class RunsByCount:
    """Whole runs: ``logs[i]`` are the log times of those made after ``counts[i]`` requests."""

    counts: Floats
    logs: Sequence[Floats]

    def fit(self, models: Collection[str] = _MODELS) -> Warmup:
        counts, logs = self.counts, self.logs
        sizes = np.array([len(each) for each in logs])
        if (freedom := int((sizes - 1).sum())) >= len(logs):
            noise = np.sqrt(sum(each.var() * len(each) for each in logs) / freedom)
        else:
            jumps = np.diff([each.mean() for each in logs])
            noise = MAD_TO_SD * np.median(np.abs(jumps)) / np.sqrt(2)
        error = max(float(noise), _LEAST_ERROR / 2)
        points = Points(counts.repeat(sizes), np.concatenate(logs), np.full(sizes.sum(), error))
        tried = (model for model in SMOOTH_MODELS if model in models)
        curves = [smooth_curve(model, points, _PENALTY_OVER_COUNTS) for model in tried]
        found = classify(points, curves, int(counts.max()) + 1)
        first, next_to_last, last = found.curves[0].at(counts[[0, -2, -1]])
        if found.onset and abs(next_to_last - last) > max(abs(first - last) / 2, BAND * last):
            return found.unsettled()  # Most of the change came just before the last count.
        if found.onset and found.onset < counts[1]:  # Nothing was measured in between.
            return replace(found, onset=int(counts[1]))
        return replace(found, smallest_visible=4 * error / len(logs[0]) ** 0.5)

    def interval(self, found: Warmup) -> tuple[int | None, int | None]:
        """Of the onset: each count's runs are resampled."""

        def resample(rng: np.random.Generator, models: Collection[str]) -> Warmup:
            drawn = [rng.choice(each, len(each)) for each in self.logs]
            return RunsByCount(self.counts, drawn).fit(models)

        return _onset_interval(found, min(map(len, self.logs)), resample)


class PooledRuns:
    """Runs of one length, centred on their second halves and cut into bins.

    Args:
        logs: One row for each run: the logarithms of its timings, in time order.
        level: The logarithm of the typical timing in the second half.
    """

    def __init__(self, logs: Floats, level: float) -> None:
        self.runs, self.length = logs.shape
        centres = _middle_mean(np.sort(logs[:, self.length // 2 :], axis=1))
        self._logs = logs - centres[:, None] + level
        self._edges = _bin_edges(self.length, self.runs)
        self._widths = np.diff(self._edges)
        shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        quantiles = np.stack(
            [
                np.sort(self._logs[:, a:b], axis=1)[:, (shares * (b - a)).astype(int)]
                for a, b in pairwise(self._edges)
            ]
        )  # By bin, run and quantile.
        self._own = _middle_mean(quantiles)
        pooled = quantiles.reshape(len(self._widths), -1)
        order = np.argsort(pooled, axis=1)
        self._ascending, self._run_of = np.take_along_axis(pooled, order, 1), order // _QUANTILES
        self._error = self._errors(range(self.runs))

    def fit(self) -> Warmup:
        early = self._error[self._edges[:-1] <= self.length / 10]
        visible = float(np.expm1(min(4.5 / np.sqrt((early**-2).sum()), 10)))
        return replace(self._fit(range(self.runs), self._error), smallest_visible=visible)

    def interval(self, found: Warmup) -> tuple[int | None, int | None]:
        """Of the onset: whole runs are resampled, and the model is chosen again each time."""

        def resample(rng: np.random.Generator, models: Collection[str]) -> Warmup:
            runs = [int(run) for run in rng.choice(np.arange(self.runs), self.runs)]
            # A resample has the data's noise and its own: twice the variance.
            return self._fit(runs, self._error * np.sqrt(2), models)

        return _onset_interval(found, self.runs, resample)

    def runs_that_differ(self, found: Warmup) -> dict[int, Warmup]:
        """The runs that the pooled curve plainly misfits, with another class or a later onset."""
        odd, margin = {}, 5 * PENALTY
        pooled = np.log(found.curves[0].at(found.points.x))
        for run in range(self.runs if self.runs > 1 else 0):
            error = self._errors([run])
            misfit = fit_level(self._own[:, run] - pooled, error)[1]
            if misfit > len(error) + margin:  # A good fit loses about 1 for each bin.
                own = self._fit([run], error)
                differs = own.kind != found.kind or (own.onset or 0) > 2 * (found.onset or 0)
                if differs and misfit > own.curves[0].score + margin:
                    odd[run] = own
        return odd

    def _typical(self, runs: Sequence[int]) -> Floats:
        """Each bin's :func:`_middle_mean` over these runs, which may repeat.

        Sorting anew for each resample would make `warmup` half as slow again on many runs.
        """
        if len(runs) == 1:
            return self._own[:, runs[0]]
        quarter, size = len(runs) * _QUANTILES // 4, len(runs) * _QUANTILES
        times_drawn = np.bincount(runs, minlength=self.runs).astype(np.int32)
        ranks = times_drawn[self._run_of].cumsum(axis=1, dtype=np.int32)
        weights = np.diff(ranks.clip(quarter, size - quarter), axis=1, prepend=np.int32(quarter))
        total = np.einsum("ij,ij->i", weights, self._ascending)
        return np.asarray(total / (size - 2 * quarter), dtype=np.float64)

    def _errors(self, runs: Sequence[int]) -> Floats:
        """From successive bins or from between the runs, whichever is larger."""
        widths = self._widths
        jumps = np.diff(self._typical(runs)) / np.sqrt(1 / widths[1:] + 1 / widths[:-1])
        noise = MAD_TO_SD * float(np.median(np.abs(jumps - np.median(jumps))))
        if len(runs) > 1:
            own = self._own[:, list(runs)]
            between = own.std(axis=1, ddof=1) * np.sqrt(widths / len(runs))
            noise = max(noise, float(np.median(between)))
        floor = _LEAST_ERROR * np.maximum(1, 4 / np.sqrt(widths))  # A burst can fill a narrow bin.
        return np.asarray(np.maximum(noise / np.sqrt(widths), floor), dtype=np.float64)

    def _fit(self, runs: Sequence[int], error: Floats, models: Collection[str] = _MODELS) -> Warmup:
        centres = (self._edges[:-1] + self._edges[1:] - 1) / 2
        points = Points(centres, self._typical(runs), error)
        curves = [smooth_curve(model, points) for model in SMOOTH_MODELS if model in models]
        if "steps" in models:
            steps = step_curve(points, self._edges)
            wins = all(steps.score < curve.score for curve in curves)
            curves.append(
                with_exact_breaks(steps, self._logs, runs, self._edges) if wins else steps
            )
        return classify(points, curves, self.length)


def _middle_mean(ascending: Floats) -> Floats:
    """The mean of the middle half: near a median's robustness, and steadier on a mix of pages."""
    quarter = ascending.shape[-1] // 4
    middle = ascending[..., quarter : ascending.shape[-1] - quarter]
    return np.asarray(middle.mean(axis=-1), dtype=np.float64)


def _bin_edges(length: int, runs: int) -> NDArray[np.intp]:
    """Bins grow from a few timings, where the curve is steep, to a fiftieth of the run."""
    widest = max(1, round(length / _LATE_BINS))
    narrowest = min(widest, -(-4 // runs))
    edges = [0]
    while edges[-1] < length:
        edges.append(edges[-1] + min(widest, max(narrowest, int(edges[-1] * _GROWTH))))
    if length - edges[-2] < widest / 2:
        del edges[-2]
    return np.minimum(edges, length).astype(np.intp)
