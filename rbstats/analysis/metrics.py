"""Metrics as the runs hold them: which there are, which is meant, and how finely it is given."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rbstats.errors import UsageError
from rbstats.model.batch import Batch, is_pooled, kept_runs
from rbstats.model.distribution import Distribution, pooled_percentiles
from rbstats.model.metrics import (
    PARTS,
    TIMING_NAMES,
    Metric,
    column_and_statistic,
    describes_requests,
    metric_of_heading,
    metric_order,
    percentile_level,
    percentile_name,
    requests_needed,
)
from rbstats.model.run import Measurement, Run
from rbstats.model.units import BYTES, SECONDS, Direction, direction_of
from rbstats.phrases import listing, option
from rbstats.read.formats.registry import how_to_record_requests

USUAL_TIMINGS = ("throughput", "time", "mean", "p50", "p90", "p99")

_STANDING_FOR = {**dict.fromkeys(TIMING_NAMES, ("time",)), "value": ("time", "throughput")}
_DIRECTIONS: dict[str, Direction] = {"higher": "higher", "lower": "lower"}


def known_metrics(runs: Sequence[Run]) -> list[str]:
    return sorted({name for run in runs for name in run.metrics}, key=metric_order)


def metric_named(name: str, runs: Sequence[Run]) -> Metric:
    """The metric as these runs hold it."""
    units = sorted({measurement.unit for run in runs if (measurement := run.measurement(name))})
    if len(units) > 1:
        raise UsageError(
            f"{name} is in {listing(unit or 'no unit' for unit in units)} in different runs, "
            f"which cannot be compared. Give it one unit in every file, or pass {option('unit')}."
        )
    unit = units[0] if units else SECONDS
    is_part = column_and_statistic(name)[0] in PARTS
    return Metric(name, unit, "lower" if is_part else direction_of(unit))


def usual_metrics(batches: Sequence[Batch]) -> list[Metric]:
    """Those that a comparison shows unasked."""
    found, runs = [], kept_runs(batches)
    repeats_time = batches[0].single_timings and all(run.requests for run in runs)
    is_paced = any(run.measured.fixed_rate for run in runs)
    for name in known_metrics(runs):
        is_usual = name in USUAL_TIMINGS and not (name == "throughput" and is_paced)
        if (is_usual and not repeats_time) or not describes_requests(name):
            with suppress(UsageError):  # Its units differ, and nobody asked for it.
                found.append(metric_named(name, runs))
    return found


def find_metric(text: str | None, runs: Sequence[Run], keyword: str = "metric") -> Metric:
    """The metric that ``NAME`` or ``NAME:higher`` asks for; with no text, the default."""
    if text is None:
        return metric_named(_default_name(runs), runs)
    written, _, suffix = text.rpartition(":")
    if suffix not in _DIRECTIONS:
        written = text
    plain = metric_of_heading(written)[0]
    column, dot, statistic = written.partition(".")
    if dot and column_and_statistic(plain)[0] == plain:  # Such as db.median, or DB_ms.p90.
        plain = f"{metric_of_heading(column)[0]}.{metric_of_heading(statistic)[0]}"
    for name in (written, plain, *_STANDING_FOR.get(plain, ())):
        if any(run.measurement(name) or run.too_short_for(name) for run in runs):
            metric = metric_named(name, runs)
            return replace(metric, direction=_DIRECTIONS.get(suffix, metric.direction))
    remedy = f"Choose from {listing(known_metrics(runs), 20)}; add :higher or :lower if need be."
    if percentile_level(plain) is not None and runs:
        remedy += f" For any percentile: {how_to_record_requests(runs[0].origin.format)}"
    raise UsageError(f"{option(keyword, text)}: no run has that metric. {remedy}")


def find_directed_metric(text: str | None, runs: Sequence[Run]) -> Metric:
    """As :func:`find_metric`, for an analysis that must know which way is better."""
    metric = find_metric(text, runs)
    if metric.direction is None:
        raise UsageError(
            f"rbstats does not guess which way {metric.name} is better. "
            f"{ask_direction(metric.name)}"
        )
    return metric


def ask_direction(name: str) -> str:
    return f"Pass {option('metric', f'{name}:higher')} or {option('metric', f'{name}:lower')}."


def _default_name(runs: Sequence[Run]) -> str:
    def everywhere(name: str) -> bool:
        return all(name in run.metrics for run in runs)

    if everywhere("throughput") and not any(run.measured.fixed_rate for run in runs):
        return "throughput"
    names = known_metrics(runs)
    for name in ("time", "p50", "mean"):
        if everywhere(name):
            return name
    # A per-run table may have an empty cell here and there.
    gappy = not any(run.requests or run.measured.histogram or run.outcome.tally for run in runs)
    for name in ("throughput", "time", "p50"):
        if gappy and name in names:
            return name
    shared = [name for name in names if everywhere(name)]
    metrics = [metric_named(name, runs) for name in shared]
    # A size is seldom what was meant, so it never decides while there is anything else.
    directed = [each.name for each in metrics if each.direction and each.unit != BYTES]
    if len(only := directed or shared) == 1:
        return only[0]
    if not shared:
        raise UsageError(
            f"the runs have no metric in common (some have {listing(names)}). Compare runs of "
            f"one kind; for bare numbers, check {option('rows')} and {option('unit')}."
        )
    raise UsageError(
        f"choose the metric with {option('metric')}. The runs have {listing(shared, 20)}."
    )


def rounding_share(metric: str, batches: Sequence[Batch]) -> float:
    """The step in which the tool printed the metric, as a share of its typical value."""
    return step_share(
        [measurement for batch in batches for measurement in batch.measurements(metric)]
    )


def step_share(measurements: Sequence[Measurement]) -> float:
    step = max((measurement.rounding for measurement in measurements), default=0.0)
    if not step:
        return 0.0
    typical = sorted(abs(measurement.value) for measurement in measurements)[len(measurements) // 2]
    return step / max(typical, step)


_MANY = 10**5  # Timings, from which picking out a few is quicker than sorting them all.


@dataclass(frozen=True)
class Profile:
    """A batch's value at each percentile. ``size`` is None where a tool printed them."""

    name: str
    levels: Sequence[float]
    values: Sequence[float | None]
    size: int | None

    @classmethod
    def of(cls, name: str, timings: Distribution, levels: Sequence[float]) -> Profile:
        return cls(name, levels, timings.percentiles(levels).tolist(), timings.size)

    def as_dict(self) -> dict[str, float | None]:
        return {f"{level:.10g}": v for level, v in zip(self.levels, self.values, strict=True)}

    @property
    def is_tiny(self) -> bool:
        """Whether there are so few timings that a table of percentiles would only repeat them."""
        return self.size is not None and self.size < 30

    def is_thin_at(self, level: float) -> bool:
        return self.size is not None and self.size < requests_needed(level)


def request_profile(batch: Batch, levels: Sequence[float]) -> Profile:
    """Of the pooled requests; for summaries, the median of what the tool printed for each run."""
    samples = [run.requests.latency for run in batch.kept if run.requests is not None]
    size = sum(map(len, samples))
    if size > _MANY and len(samples) == len(batch.kept) and not is_pooled(batch):
        return Profile(batch.name, levels, pooled_percentiles(samples, levels).tolist(), size)
    if (timings := batch.pooled()) is not None:
        return Profile.of(batch.name, timings, levels)
    printed = [batch.values(percentile_name(level)) for level in levels]
    medians = [float(np.median(each)) if len(each) else None for each in printed]
    return Profile(batch.name, levels, medians, None)
