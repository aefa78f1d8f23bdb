"""The warmup curve of several runs' requests. docs/warmup.md explains the method."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats import changepoints, curves
from rbstats.stats.diagnostics import MAD_TO_SD
from rbstats.stats.settling import (
    FEWEST_RUNS_FOR_INTERVAL,
    LEAST_ERROR,
    Settling,
    onset_interval,
    settle,
)

FEWEST_REQUESTS = 20

_LATE_BINS = 50
_GROWTH = 0.2
_SKETCH = 12  # Each run's bin is kept as this many quantiles, so resampling costs little.


class Pool:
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
        shares = (np.arange(_SKETCH) + 0.5) / _SKETCH
        sketch = np.stack(
            [
                np.sort(self._logs[:, a:b], axis=1)[:, (shares * (b - a)).astype(int)]
                for a, b in pairwise(self._edges)
            ]
        )  # By bin, run and quantile.
        self._own = _middle_mean(sketch)
        by_bin = sketch.reshape(len(self._widths), -1)
        order = by_bin.argsort(axis=1)  # Sorted once: a resample only changes the weights.
        self._ascending, self._run_of = np.take_along_axis(by_bin, order, 1), order // _SKETCH
        self._error = self._errors(range(self.runs))

    def settling(self) -> Settling:
        return self._settle(range(self.runs), self._error)

    def interval(self, found: Settling) -> tuple[int, int] | None:
        """Of the onset: whole runs are resampled, and the model is chosen again each time."""
        if self.runs < FEWEST_RUNS_FOR_INTERVAL:
            return None

        def resample(rng: np.random.Generator) -> Settling:
            runs = [int(run) for run in rng.choice(np.arange(self.runs), self.runs)]
            # A resample has the data's noise and its own: twice the variance.
            return self._settle(runs, self._error * np.sqrt(2))

        return onset_interval(found, resample)

    def dissenters(self, found: Settling) -> dict[int, Settling]:
        """The runs that have a class of their own, and that the pooled curve plainly misfits."""
        odd, margin = {}, 5 * curves.PENALTY
        pooled = np.log(found.curves[0].at(found.points.x))
        for run in range(self.runs if self.runs > 1 else 0):
            error = self._errors([run])
            misfit = curves.fit_level(self._own[:, run] - pooled, error)[1]
            if misfit > len(error) + margin:  # A good fit loses about 1 for each bin.
                own = self._settle([run], error)
                if own.kind != found.kind and misfit > own.curves[0].score + margin:
                    odd[run] = own
        return odd

    def smallest_visible(self) -> float:
        """How much slower the first tenth of the run must be to show, as a share."""
        early = self._error[self._edges[:-1] <= self.length / 10]
        return float(np.expm1(min(4.5 / np.sqrt((early**-2).sum()), 10)))

    def _typical(self, runs: Sequence[int]) -> Floats:
        """Each bin's :func:`_middle_mean` over these runs, which may repeat."""
        if len(runs) == 1:
            return self._own[:, runs[0]]
        quarter, size = len(runs) * _SKETCH // 4, len(runs) * _SKETCH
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
        floor = LEAST_ERROR * np.maximum(1, 4 / np.sqrt(widths))  # A burst can fill a narrow bin.
        return np.asarray(np.maximum(noise / np.sqrt(widths), floor), dtype=np.float64)

    def _settle(self, runs: Sequence[int], error: Floats) -> Settling:
        centres = (self._edges[:-1] + self._edges[1:] - 1) / 2
        points = curves.Points(centres, self._typical(runs), error)
        smooth = curves.smooth_curves(points)
        steps = changepoints.step_curve(points, self._edges)
        if steps.score < min(curve.score for curve in smooth):
            steps = changepoints.sharpened(steps, self._logs, runs, self._edges)
        return settle(points, [*smooth, steps], self.length)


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
