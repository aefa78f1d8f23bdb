"""Checks on an experiment: trends, outliers and unequal failure rates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import median

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import Floats
from rbstats.stats.ranks import doubled_ranks
from rbstats.stats.significance import normal_tail

MAD_TO_SD = 1.4826


def trend(series: Sequence[tuple[Floats, Floats]]) -> tuple[float, int]:
    """Whether values move with time within each (times, values) series: p, and the sign.

    Spearman's statistic is summed over the series, so a gap between them is no trend.
    """
    total = variance = 0.0
    for times, values in series:
        if len(times) > 2:
            x, y = (doubled_ranks(column)[0] - (len(times) + 1.0) for column in (times, values))
            total += float(x @ y) / len(times)
            variance += float(x @ x) * float(y @ y) / (len(times) - 1) / len(times) ** 2
    if not variance:
        return 1.0, 0
    return 2 * normal_tail(abs(total) / math.sqrt(variance)), int(np.sign(total))


def outliers(logs: Floats) -> NDArray[np.intp]:
    """Positions of the few values that are far from the rest."""
    if len(logs) < 5:
        return np.empty(0, np.intp)
    distance = np.abs(logs - median(logs.tolist()))
    far = np.flatnonzero(far_above(distance, distance))
    return far if len(far) <= len(logs) / 4 else far[:0]


def far_above(logs: Floats, deviations: Floats, least: float = 0.0) -> NDArray[np.bool_]:
    """Which are above zero by a tenth, by ``least``, and by many robust SDs of the ``deviations``.

    The median deviation of a few values is often small by luck, so the bar falls with their
    number, from 12 SDs at five values towards 4.
    """
    bar = (4 + 40 / len(deviations)) * MAD_TO_SD * median(deviations.tolist())
    return logs > max(bar, math.log(1.1), least)


def two_groups(values: Floats) -> tuple[float, float] | None:
    """The medians of the two groups into which positive values fall, if they plainly do."""
    logs, fewest = np.log(np.sort(values)), max(2, math.ceil(len(values) / 4))
    if len(logs) < max(6, 2 * fewest):
        return None
    cut = fewest + int(np.diff(logs)[fewest - 1 : len(logs) - fewest].argmax())
    lower, upper = logs[:cut], logs[cut:]
    if upper[0] - lower[-1] < max(math.log(1.15), 2 * (np.ptp(lower) + np.ptp(upper))):
        return None
    return math.exp(np.median(lower)), math.exp(np.median(upper))


def fisher_exact(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """Fisher's two-sided p-value for ``hits`` of ``size`` against those of another group."""
    total = hits + other_hits

    def log_ways(k: int) -> float:
        cells = (k, size - k, total - k, other_size - total + k)
        return -sum(math.lgamma(cell + 1) for cell in cells)

    logs = np.array([log_ways(k) for k in range(max(0, total - other_size), min(size, total) + 1)])
    weights = np.exp(logs - logs.max())
    return float(weights[logs <= log_ways(hits) + 1e-9].sum() / weights.sum())
