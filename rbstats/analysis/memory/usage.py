"""What ``memory`` finds in one batch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from rbstats.analysis.memory.over_time import Cause, Trend, cause_of, object_trend, rss_trend
from rbstats.analysis.memory.slots import Heap, heap_of
from rbstats.analysis.result import BatchEntry, Entries, Entry
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.run import Run
from rbstats.stats.growth import FEWEST_SAMPLES, Kind
from rbstats.stats.ranks import Interval


@dataclass(frozen=True, eq=False, repr=False)
class RunMemory(Entry):
    """One run by itself: its ``id``, and its ``kind``, ``plateau`` and ``rate`` as for a batch."""

    id: str
    kind: Kind
    plateau: float | None
    rate: float | None


@dataclass(frozen=True, eq=False, repr=False)
class BatchMemory(BatchEntry):
    """The memory of one batch. What was not measured, or does not apply, is None.

    Attributes:
        name, kept, rejected, rejected_runs: The batch, and its runs.
        kind: ``growing``, ``levelling-off`` or ``too-short``.
        duration: The seconds for which a typical run was watched.
        plateau, plateau_low, plateau_high: The bytes at which a process levels off.
        rate, rate_low, rate_high: The bytes a second by which a process grows.
        cause: ``ruby-objects``, ``fragmented-heap`` or ``outside-heap``, from GC.stat over time.
        restarts: How often a process began again in the course of the runs.
        growing_processes: The workers that grow, where the others do not.
        rss: The median of the runs' final sizes.
        runs: The class of each run by itself.
        heap: What the last GC.stat says.
    """

    kind: Kind | None
    duration: float | None
    plateau: float | None
    plateau_low: float | None
    plateau_high: float | None
    rate: float | None
    rate_low: float | None
    rate_high: float | None
    cause: Cause | None
    runs: Entries[RunMemory]
    heap: Heap | None
    restarts: int
    growing_processes: list[str]
    rss: float | None
    rss_trend: Trend | None = field(repr=False)
    object_trend: Trend | None = field(repr=False)
    trend: Trend | None = field(repr=False)  # Whichever of the two gives the class.


def batch_memory(batch: Batch) -> BatchMemory:
    rss, objects = rss_trend(batch.kept), object_trend(batch.kept)
    trend, sizes = _deciding(rss, objects), batch.values("rss")
    heap = heap_of([run.measured.gc_stat for run in batch.kept if run.measured.gc_stat])
    if trend is None and heap is None and not len(sizes):
        raise UsageError(
            f"{batch.origin} holds neither RSS over time nor a GC.stat. Use `rbstats record`, a "
            "table with time_s and rss_kb columns, a log with Heroku's log-runtime-metrics, the "
            "output of GC.stat.to_json, or heap dumps."
        )
    return BatchMemory(
        batch,
        trend.kind if trend else None,
        trend.duration if trend else None,
        *_with_ends(trend.plateau if trend else None),
        *_with_ends(trend.rate if trend else None),
        cause=cause_of(batch.kept, rss, objects),
        runs=Entries(_each_alone(batch.kept)),
        heap=heap,
        restarts=trend.restarts if trend else 0,
        growing_processes=list(trend.processes) if trend else [],
        rss=float(np.median(sizes)) if len(sizes) else None,
        rss_trend=rss,
        object_trend=objects,
        trend=trend,
    )


def _deciding(rss: Trend | None, objects: Trend | None) -> Trend | None:
    """Objects that leak into free slots do not move RSS yet, so either can show a leak."""
    if rss is None or objects is None or rss.kind == "growing":
        return rss or objects
    may_leak = objects.unconfirmed and rss.kind == "levelling-off"
    return objects if objects.kind == "growing" or may_leak else rss


def _with_ends(found: Interval | None) -> tuple[float | None, float | None, float | None]:
    return (found.estimate, found.low, found.high) if found else (None, None, None)


def _each_alone(runs: Sequence[Run]) -> Iterator[RunMemory]:
    for run in runs:
        if trend := _deciding(rss_trend([run]), object_trend([run])):
            plateau, rate = (_with_ends(each)[0] for each in (trend.plateau, trend.rate))
            yield RunMemory(run.id, trend.kind, plateau, rate)


def findings_of(memory: BatchMemory) -> Iterator[Finding]:
    name, trend = memory.name, memory.trend
    if trend is None and memory.heap is None:
        yield Finding("final-size-only", name=name)
    if trend and trend.restarts:
        case = "timed" if trend.timed else "untimed"
        life = float(np.median([life.span for life in trend.lives]))
        yield Finding(f"restarts/{case}", name=name, count=trend.restarts, life=life)
    kinds = Counter(run.kind for run in memory.runs)
    if kinds["growing"] and kinds["levelling-off"]:
        yield Finding("runs-disagree/memory", name=name, kinds=dict(kinds))
    elif trend and trend.kind == "too-short":
        yield _too_short(name, trend)
    if memory.heap and memory.kind != "growing":
        yield from memory.heap.findings


def _too_short(name: str, trend: Trend) -> Finding:
    rate, is_in_bytes = trend.growth.rate, trend.is_rss and trend.timed
    if not trend.curves:
        return Finding("too-short/few-samples", name=name, fewest=FEWEST_SAMPLES)
    if trend.unconfirmed:
        return Finding("too-short/old-garbage", name=name)
    if rate is None or rate.low is None or rate.high is None:
        return Finding("too-short/wandering", name=name)
    if rate.low > 0:
        key = "too-short/rising-by" if is_in_bytes else "too-short/rising"
        return Finding(key, name=name, hourly=rate.estimate * 3600)
    key = "too-short/wandering-by" if is_in_bytes and rate.high > 0 else "too-short/wandering"
    return Finding(key, name=name, hourly=rate.high * 3600)
