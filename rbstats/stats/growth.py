"""Whether a size levels off or keeps growing. docs/memory.md explains the method."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbstats.model.units import Floats

Kind = Literal["levelling-off", "growing", "too-short"]

FEWEST_SAMPLES = 12

_BINS = 48
_LEAST_GROWTH = 0.01  # Of the size, over the whole run.
# Every fresh process creeps for a while, so a brief run must grow plainly to count as growing.
_BRIEF_SECONDS, _PLAIN_GROWTH = 60, 0.1
_LEAST_NOISE = 0.001
_PENALTY = 8.0
_SETTLED_TAU = 1 / 3  # Such a curve has done 95% of its growing by the end.


@dataclass(frozen=True, eq=False)
class Growth:
    """``plateau`` is in bytes and ``rate`` in bytes a second. ``fitted`` goes with ``time``."""

    kind: Kind
    plateau: float | None = None
    rate: float | None = None
    time: Floats | None = None
    fitted: Floats | None = None


@dataclass(frozen=True, eq=False)
class _Model:
    """A level, plus an early part that dies away, plus perhaps a line."""

    early: Floats | None
    has_line: bool
    settles: bool = True


def fit_growth(time: Floats, size: Floats) -> Growth:
    if len(time) < FEWEST_SAMPLES or (duration := float(np.ptp(time))) <= 0 or size.max() <= 0:
        return Growth("too-short")
    bins = np.array_split(np.argsort(time, kind="stable"), min(_BINS, len(time)))
    when, y = (np.array([np.median(column[rows]) for rows in bins]) for column in (time, size))
    t, typical = (when - time.min()) / duration, float(size.mean())

    def fit(model: _Model) -> tuple[float, _Model, Floats, Floats]:
        terms = [np.ones(len(t)), *([t] if model.has_line else [])]
        design = np.column_stack(terms if model.early is None else [*terms, model.early])
        weights = np.linalg.lstsq(design, y, rcond=None)[0].astype(np.float64)
        variance = float(np.mean((y - design @ weights) ** 2)) + (_LEAST_NOISE * typical) ** 2
        parameters = len(terms) + 2 * (model.early is not None)
        score = len(t) * math.log(variance) + _PENALTY * parameters
        return score, model, weights, design @ weights

    _, model, weights, fitted = min(map(fit, _models(t)), key=lambda each: each[0])
    last_third = np.arange(len(t)) >= len(t) * 2 // 3
    if model.has_line and weights[1] > _LEAST_GROWTH * typical:
        enough = duration >= _BRIEF_SECONDS or weights[1] > _PLAIN_GROWTH * typical
        if enough and _rises_steadily(t, y, float(weights[1])):
            return Growth("growing", None, float(weights[1]) / duration, when, fitted)
        creeps = _median_slope(t[last_third], y[last_third]) > weights[1] / 10
        if creeps or np.median(y[-3:]) - np.median(y[last_third][:3]) > _LEAST_GROWTH * typical:
            return Growth("too-short", None, None, when, fitted)
    if not model.settles and fitted[-1] - fitted[0] > _LEAST_GROWTH * typical:
        return Growth("too-short", None, None, when, fitted)
    has_limit = model.settles and not model.has_line
    plateau = weights[0] if has_limit else np.median(y[last_third])
    return Growth("levelling-off", float(plateau), None, when, fitted)


def _rises_steadily(t: Floats, y: Floats, slope: float) -> bool:
    """A jump, or growth that is slowing, also tilts a line. In a leak the end keeps the pace."""
    _, middle, last = np.array_split(np.arange(len(t)), 3)
    before, lately = (_median_slope(t[part], y[part]) for part in (middle, last))
    noise = float(np.diff(y[middle[0] :]).std()) / math.sqrt(2)
    doubt = noise / max(float(t[last].std()) * math.sqrt(len(last)), 1e-9)
    return lately > slope / 4 and lately + 2 * doubt > 0.8 * max(slope, before)


def _models(t: Floats) -> Iterator[_Model]:
    for has_line in (False, True):
        yield _Model(None, has_line)
        for tau in np.geomspace(0.01, 1 / 6 if has_line else 2, 40):
            yield _Model(np.exp(-t / tau), has_line, bool(tau <= _SETTLED_TAU))
        for end in np.arange(0.02, 0.67 if has_line else 0.9, 0.01):
            for early in (np.maximum(0, 1 - t / end), (t < end).astype(np.float64)):
                yield _Model(early, has_line, bool(end <= 0.75))


def _median_slope(t: Floats, y: Floats) -> float:
    """Theil and Sen's estimate."""
    first, second = np.nonzero(t[None, :] > t[:, None])
    return float(np.median((y[second] - y[first]) / (t[second] - t[first]))) if len(first) else 0.0
