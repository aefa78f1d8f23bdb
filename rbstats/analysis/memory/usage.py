"""What ``memory`` finds in one batch, and how that is put in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rbstats.analysis.memory.over_time import Cause, Trend, cause_of, object_trend, rss_trend
from rbstats.analysis.memory.slots import Heap, heap_of
from rbstats.analysis.result import BatchEntry, Entries, Entry, key
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding, Note
from rbstats.model.run import Run
from rbstats.model.units import BYTES, SECONDS
from rbstats.phrases import counted, listing, tallied
from rbstats.stats.growth import FEWEST_SAMPLES, Kind
from rbstats.stats.intervals import Interval, median_interval

CAUSES = {
    "ruby-objects": "looks like a leak of Ruby objects: more of them outlive each collection. "
    "Heap dumps will show where they are made, and what holds them.",
    "fragmented-heap": "looks like a fragmented heap: Ruby keeps adding slots, but has no more "
    "live objects. Try GC.compact, and look for requests that make very many objects at once.",
    "outside-heap": "looks like growth outside Ruby's heap, whose slots do not account for it. "
    "Try MALLOC_ARENA_MAX=2 or jemalloc. If it goes on, suspect a C extension, or a few large "
    "strings or arrays, which heap dumps will show.",
}


@dataclass(frozen=True, eq=False, repr=False)
class RunUsage(Entry):
    """One run by itself: its ``id``, and its ``kind``, ``plateau`` and ``rate`` as for a batch."""

    id: str
    kind: Kind
    plateau: float | None
    rate: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Usage(BatchEntry):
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
    runs: Entries[RunUsage]
    heap: Heap | None
    _rss: Trend | None
    _objects: Trend | None
    _trend: Trend | None  # Whichever of the two gives the class.

    @key
    def restarts(self) -> int:
        return self._trend.restarts if self._trend else 0

    @key
    def growing_processes(self) -> list[str]:
        return list(self._trend.processes) if self._trend else []

    @key
    def rss(self) -> float | None:
        sizes = self.batch.values("rss")
        return float(np.median(sizes)) if len(sizes) else None


def usage_of(batch: Batch) -> Usage:
    rss, objects, trend = _trends(batch.kept)
    heap = heap_of([run.measured.gc_stat for run in batch.kept if run.measured.gc_stat])
    if trend is None and heap is None and not batch.readings("rss"):
        raise UsageError(
            f"{batch.origin} holds neither RSS over time nor a GC.stat. Use `rbstats record`, a "
            "table with time_s and rss_kb columns, the output of GC.stat.to_json, or heap dumps."
        )
    plateau, rate = _size_and_rate(rss, trend)
    return Usage(
        batch,
        trend.kind if trend else None,
        _duration(trend),
        *ends_of(plateau),
        *ends_of(rate),
        cause_of(batch.kept, rss, objects),
        Entries(_run_usages(batch.kept)),
        heap,
        rss,
        objects,
        trend,
    )


def _trends(runs: Sequence[Run]) -> tuple[Trend | None, Trend | None, Trend | None]:
    """Objects that leak into free slots do not move RSS yet, so either can show a leak."""
    rss, objects = rss_trend(runs), object_trend(runs)
    leaks = [each for each in (rss, objects) if each and each.kind == "growing"]
    if objects and objects.unconfirmed and rss and rss.kind == "levelling-off":
        leaks.append(objects)
    return rss, objects, leaks[0] if leaks else rss or objects


def _size_and_rate(
    rss: Trend | None, trend: Trend | None
) -> tuple[Interval | None, Interval | None]:
    if rss is None or trend is not rss:
        return None, None
    return plateau_of(rss), rss.growth.rate if rss.kind == "growing" and rss.timed else None


def plateau_of(rss: Trend) -> Interval | None:
    levels = np.array([each.level for each in rss.courses])
    return median_interval(levels) if rss.kind == "levelling-off" else None


def ends_of(found: Interval | None) -> tuple[float | None, float | None, float | None]:
    return (found.estimate, found.low, found.high) if found else (None, None, None)


def _duration(trend: Trend | None) -> float | None:
    if trend is None or not trend.timed:
        return None
    times: dict[Run, list[float]] = {}
    for life in trend.lives:
        times.setdefault(life.run, []).extend(life.time[[0, -1]])
    return float(np.median([np.ptp(each) for each in times.values()]))


def _run_usages(runs: Sequence[Run]) -> Iterator[RunUsage]:
    for run in runs:
        rss, _, trend = _trends([run])
        if trend:
            plateau, rate = _size_and_rate(rss, trend)
            yield RunUsage(run.id, trend.kind, ends_of(plateau)[0], ends_of(rate)[0])


def size_in_words(size: float, /) -> str:
    return numbers.quantity(size, BYTES)


def rate_in_words(rate: float, /) -> str:
    """By the hour where a minute's growth would be too small to picture."""
    is_slow = 0 < abs(rate) * 60 < 2**20 / 10
    return f"{size_in_words(rate * 3600)}/h" if is_slow else f"{size_in_words(rate * 60)}/min"


def in_brief(usage: Usage) -> str:
    if (trend := usage._trend) is None:
        if usage.heap:
            return f"{numbers.percent(usage.heap.fragmentation)} of the heap's slots are empty"
        return f"{size_in_words(usage.rss or 0)} at the end"
    if trend.kind == "too-short":
        return "too short to tell"
    text = "growing" if trend.kind == "growing" else "levelling off"
    if usage.plateau is not None:
        several = any(life.process for life in trend.lives)
        text += f" at {size_in_words(usage.plateau)}{' a process' if several else ''}"
    elif usage.rate is not None:
        text += f" by {rate_in_words(usage.rate)}"
    elif trend is usage._objects:
        text = f"live objects {text}"
    if trend.processes:
        noun = "process" if len(trend.processes) == 1 else "processes"
        text += f" in {noun} {listing(trend.processes, 4)}"
    return text + (" between restarts" if trend.restarts else "")


def usage_notes(usage: Usage) -> Iterator[Finding]:
    name, trend = usage.name, usage._trend
    if trend is None and usage.heap is None:
        yield Note(
            "final-size-only",
            f"{name} has one size for each run, which cannot show a leak.",
            "Record RSS over time, or set two batches' sizes against each other with `compare` "
            "and the metric rss.",
        )
    if trend and trend.restarts:
        life = numbers.quantity(np.median([np.ptp(each.time) for each in trend.lives]), SECONDS)
        yield Note(
            "restarts",
            f"{name} falls back {counted(trend.restarts, 'time')}, as at a restart"
            f"{f', after a typical {life}' if trend.timed else ''}. Each stretch in between is "
            "judged as a process of its own.",
        )
    kinds = Counter(run.kind for run in usage.runs)
    if kinds["growing"] and kinds["levelling-off"]:
        finding = f"The runs of {name} disagree: {tallied(kinds.elements())}."
        yield Note("runs-disagree", finding, "Record for longer.")
    elif trend and trend.kind == "too-short":
        yield _too_short(usage, trend)
    if usage.heap and usage.kind != "growing":
        yield from usage.heap._notes


def _too_short(usage: Usage, trend: Trend) -> Finding:
    opening, rate = f"{usage.name} is too short to tell:", trend.growth.rate
    if not trend.courses:
        why = f"no process has {FEWEST_SAMPLES} samples"
    elif trend.unconfirmed:
        why = "its objects are rising, which may be a leak or only garbage that has grown old"
        return Note("too-short", f"{opening} {why}.", "Call GC.start before each GC.stat.")
    elif rate is None or rate.low is None or rate.high is None:
        why = "it is not steady"
    else:
        is_rss = trend is usage._rss and trend.timed
        if rate.low > 0:
            pace = f", by {rate_in_words(rate.estimate)}" if is_rss else ""
            why = f"it was still rising at the end{pace}, but too briefly or ever more slowly"
        else:
            most = f" of up to {rate_in_words(rate.high)}" if is_rss and rate.high > 0 else ""
            why = f"it wanders enough to hide a leak{most}"
    return Note("too-short", f"{opening} {why}.", "Record for longer.")
