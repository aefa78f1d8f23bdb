"""The names of metrics, and what a percentile asks of a run."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from rbstats.model.units import COUNT, SECONDS, Direction, Unit, split_unit

TIMING_NAMES = ("latency", "duration", "elapsed", "response_time", "time")
"""Headings that mean "the timing", less their unit."""

PARTS = {"db": SECONDS, "view": SECONDS, "gc": SECONDS, "allocations": COUNT, "queries": COUNT}
"""The columns that say what a request spent its time on, with their units. Less is better."""

_TIMING_SPELLINGS = {"responsetime": "response_time", "elapsed_time": "elapsed"}
_ALIASES = {"median": "p50", "avg": "mean", "average": "mean", "stddev": "sd", "stdev": "sd"}
_PERCENTILE = re.compile(r"p(100|\d{1,2}(?:\.\d+)?)")


@dataclass(frozen=True)
class Metric:
    """One number per run. With no ``direction`` it gets no verdict."""

    name: str
    unit: str
    direction: Direction | None

    @property
    def sign(self) -> int:
        """Values times this sort the best first."""
        return -1 if self.direction == "higher" else 1


@lru_cache(maxsize=256)
def percentile_level(metric: str) -> float | None:
    """99.9 for ``p99.9``; None for a metric that is no percentile."""
    match = _PERCENTILE.fullmatch(metric)
    return float(match[1]) if match else None


def percentile_name(level: float) -> str:
    return f"p{level:.10g}"


@lru_cache(maxsize=256)
def column_and_statistic(metric: str) -> tuple[str | None, str]:
    """``db.p90`` is ``db`` and ``p90``, and bare ``db`` its mean. Latency's column is None."""
    found = re.fullmatch(rf"(?:(.+?)\.)?(mean|sd|{_PERCENTILE.pattern})", metric)
    if found is None:
        return metric, "mean"
    return None if found[1] == "latency" else found[1], found[2]


def describes_requests(metric: str) -> bool:
    """Whether a metric is one that a run's requests give."""
    return metric in ("throughput", "mean", "sd") or percentile_level(metric) is not None


@lru_cache(maxsize=256)
def requests_needed(level: float) -> int:
    """The fewest requests that put one beyond this percentile: 100 for p99."""
    if level in (0, 50, 100):
        return 1
    return math.ceil(round(100 / min(level, 100 - level), 6))


@lru_cache(maxsize=1024)
def metric_of_heading(heading: str) -> tuple[str, Unit | None]:
    """The metric that a per-run column holds, and the unit in its heading."""
    name, unit = split_unit(heading)
    if not name and unit is not None and unit.is_rate:
        return "throughput", unit
    if (level := percentile_level(name)) is not None:
        return percentile_name(level), unit
    return _ALIASES.get(name, _TIMING_SPELLINGS.get(name, name)) or heading.strip(), unit


def metric_order(metric: str) -> tuple[int, float, str]:
    """A sort key: speed first, then percentiles in order, then the rest by name."""
    leading = ("throughput", "time", "mean", "sd")
    if metric in leading:
        return 0, leading.index(metric), ""
    level = percentile_level(metric)
    return (2, 0, metric) if level is None else (1, level, "")
