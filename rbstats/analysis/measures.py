"""Choosing metrics, and checking the numbers that users give as options."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from rbstats.errors import UsageError, listing
from rbstats.formats.registry import how_to_record_requests
from rbstats.model.batch import Batch
from rbstats.model.metrics import (
    TIMING_NAMES,
    Metric,
    metric_of_heading,
    metric_order,
    percentile_level,
)
from rbstats.model.run import Run
from rbstats.model.units import SECONDS, Direction, direction_of

PERCENTILES = (0.0, 10.0, 50.0, 90.0, 99.0, 100.0)

_DIRECTIONS: dict[str, Direction] = {"higher": "higher", "lower": "lower"}


def kept_runs(batches: Sequence[Batch]) -> list[Run]:
    return [run for batch in batches for run in batch.kept]


def require_runs(batches: Sequence[Batch]) -> None:
    for batch in batches:
        if not batch.kept:
            raise UsageError(no_usable_run(batch))


def no_usable_run(batch: Batch) -> str:
    why = [
        f"run {r.id}, {r.rejection.reason}: {r.rejection.detail}"
        for r in batch.members
        if r.rejection
    ]
    more = f"; and {len(why) - 3} more" if len(why) > 3 else ""
    return (
        f"{batch.path or batch.name}: no usable run, as all were rejected "
        f"({'; '.join(why[:3])}{more}). Remove the cause and record again, or tolerate some "
        "failed requests with --max-error-rate."
    )


def known_metrics(runs: Sequence[Run]) -> list[str]:
    return sorted({name for run in runs for name in run.metrics}, key=metric_order)


def describe(name: str, runs: Sequence[Run]) -> Metric:
    """The metric as these runs hold it."""
    units = sorted({reading.unit for run in runs if (reading := run.reading(name))})
    if len(units) > 1:
        raise UsageError(
            f"{name} is in {listing(unit or 'no unit' for unit in units)} in different runs, "
            "which cannot be compared. Give it one unit in every file, or pass --unit."
        )
    unit = units[0] if units else SECONDS
    return Metric(name, unit, direction_of(unit))


def find_metric(text: str | None, runs: Sequence[Run]) -> Metric:
    """The metric that ``NAME`` or ``NAME:higher`` asks for; with no text, the default."""
    if text is None:
        return describe(_default_name(runs), runs)
    written, _, suffix = text.rpartition(":")
    if suffix not in _DIRECTIONS:
        written = text
    plain = metric_of_heading(written)[0]
    for name in (written, plain, *(["time"] if plain in TIMING_NAMES else [])):
        if any(run.reading(name) or run.too_short_for(name) for run in runs):
            metric = describe(name, runs)
            return replace(metric, direction=_DIRECTIONS.get(suffix, metric.direction))
    remedy = f"Choose from {listing(known_metrics(runs), 20)}; add :higher or :lower if need be."
    if percentile_level(plain) is not None and runs:
        remedy += f" For any percentile: {how_to_record_requests(runs[0].format)}"
    raise UsageError(f"--metric {text}: no run has that metric. {remedy}")


def find_directed_metric(text: str | None, runs: Sequence[Run]) -> Metric:
    """As :func:`find_metric`, for an analysis that must know which way is better."""
    metric = find_metric(text, runs)
    if metric.direction is None:
        raise UsageError(
            f"rbstats does not guess which way {metric.name} is better. Pass --metric "
            f"{metric.name}:higher or {metric.name}:lower."
        )
    return metric


def _default_name(runs: Sequence[Run]) -> str:
    def everywhere(name: str) -> bool:
        return all(name in run.metrics for run in runs)

    if everywhere("throughput") and not any(run.fixed_rate for run in runs):
        return "throughput"
    names = known_metrics(runs)
    for name in ("time", "p50", "mean"):
        if everywhere(name):
            return name
    # A per-run table may have an empty cell here and there.
    gappy = not any(run.requests or run.histogram or run.tally for run in runs)
    for name in ("throughput", "time", "p50"):
        if gappy and name in names:
            return name
    shared = [name for name in names if everywhere(name)]
    directed = [name for name in shared if describe(name, runs).direction]
    if len(only := directed or shared) == 1:
        return only[0]
    if not shared:
        raise UsageError(
            f"the runs have no metric in common (some have {listing(names)}). Compare runs of "
            "one kind; for bare numbers, check --rows and --unit."
        )
    raise UsageError(f"choose the metric with --metric. The runs have {listing(shared, 20)}.")


def rounding_share(metric: str, batches: Sequence[Batch]) -> float:
    """The step in which the tool printed the metric, as a share of its typical value."""
    readings = [reading for batch in batches for reading in batch.readings(metric)]
    step = max((reading.rounding for reading in readings), default=0.0)
    if not step:
        return 0.0
    typical = sorted(abs(reading.value) for reading in readings)[len(readings) // 2]
    return step / max(typical, step)


def check_share(flag: str, value: float, example: str, *, below: float = 1.0) -> None:
    if not 1e-9 <= value < below:
        raise UsageError(
            f"{flag} is {value:g}, but must be a share above 0 and below {below:g}, "
            f"such as {example}."
        )


def check_percentiles(levels: Sequence[float]) -> tuple[float, ...]:
    if not len(levels) or not all(0 <= level <= 100 for level in levels):
        raise UsageError("--percentiles must lie from 0 to 100, as in 50,90,99.9.")
    return tuple(dict.fromkeys(float(level) for level in levels))
