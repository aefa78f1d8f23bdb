"""``rbstats.memory``, and what it finds in each batch."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange, check_keywords, split_per
from rbstats.analysis.memory.heap_growth import HeapGrowth, heap_growth
from rbstats.analysis.memory.over_time import Cause, Trend, cause_of, object_trend, rss_trend
from rbstats.analysis.memory.slots import Heap, heap_of
from rbstats.analysis.result import BatchEntry, Entries, Entry, Record, Result, as_json, key
from rbstats.errors import InputError, UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.run import Run
from rbstats.phrases import listing, option
from rbstats.read.formats.dyno_memory import dynos_alone
from rbstats.read.formats.heap_dump import holds_heap_dump
from rbstats.read.paths import InputPath, find_files
from rbstats.read.screening import require_runs
from rbstats.stats.growth import FEWEST_SAMPLES, Kind
from rbstats.stats.ranks import Interval

_NESTED = ("kept", "rejected", "rejected_runs", "runs", "heap", "growing_processes")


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


@dataclass(frozen=True, eq=False, repr=False)
class MemoryResult(Result):
    """Whether memory grows, and where.

    Attributes:
        batches: A :class:`BatchMemory` for each batch, by position or by name, with its ``kind``,
            ``plateau``, ``rate``, ``cause``, ``runs`` and ``heap``.
        heap_growth: From heap dumps, a :class:`HeapGrowth` with ``classes``, ``sites``, ``piles``
            and ``dumps``; otherwise None.
        notes: What to know before trusting this result.
    """

    words = "memory"

    per: str | None = field(repr=False)
    of_batches: Sequence[BatchMemory] = field(repr=False)
    heap_growth: HeapGrowth | None

    @key
    def batches(self) -> Entries[BatchMemory]:
        return Entries(self.of_batches)

    def records(self) -> list[Record]:
        records: list[Record] = as_json(self.heap_growth.sites) if self.heap_growth else []
        for each in self.batches:
            flat = {name: value for name, value in as_json(each).items() if name not in _NESTED}
            if heap := each.heap:
                flat |= {"fragmentation": heap.fragmentation, **heap.settings}
            records.append({"name": each.name, **flat})
        return records


def memory(*inputs: Input, per: str | None = None, **selection: Unpack[Selection]) -> MemoryResult:
    """Say whether memory levels off or leaks and, from heap dumps, where.

    Args:
        inputs: Two or more ``ObjectSpace.dump_all`` files of one process, the earliest first, or
            a folder of them. Or batches, or anything that :func:`rbstats.load` takes, with RSS
            over time or ``GC.stat``, or a Heroku log with log-runtime-metrics.
        per: A label by which to split each batch further.
        selection: ``by``, ``where``, ``rename`` and the options of ``load``.

    Returns:
        A ``MemoryResult``. Each of its ``batches`` has a ``kind`` (``growing``, ``levelling-off``
        or ``too-short``), a ``rate`` in bytes a second or a ``plateau`` in bytes, a ``cause`` and
        a ``heap``. From dumps, ``heap_growth`` has the ``classes`` and the ``sites`` that grew,
        each site with its ``file``, ``line`` and ``held_by``.

    Example:
        >>> import pandas as pd
        >>> samples = pd.DataFrame({"time_s": range(0, 1800, 60), "rss_mib": range(200, 350, 5)})
        >>> (app,) = rbstats.memory(samples).batches
        >>> app.kind, round(app.rate * 60 / 2**20)
        ('growing', 5)
    """
    check_keywords(selection, Selection.__annotations__)
    dumps, others, findings = _dumps_and_others(inputs)
    batches: list[Batch] = []
    if others or not dumps:
        arranged = arrange(others, selection)
        whole = [each.with_runs([*map(dynos_alone, each.members)]) for each in arranged.batches]
        batches = split_per(whole, per)
        require_runs(batches)
        findings += arranged.findings
    elif given := [option(name) for name, value in {**selection, "per": per}.items() if value]:
        raise UsageError(f"heap dumps hold no runs to choose from. Leave out {listing(given)}.")
    memories = [_batch_memory(batch) for batch in batches]
    for each in memories:
        findings += [*quality.mixed_notes(each.batch), *_findings_of(each)]
    findings += [each for each in quality.loading_notes(batches) if each.code != "errors-unchecked"]
    growth, of_dumps = heap_growth(dumps) if dumps else (None, [])
    return MemoryResult(batches, [*of_dumps, *findings], per, memories, growth)


def _dumps_and_others(
    inputs: Sequence[Input],
) -> tuple[list[InputPath], list[Input], list[Finding]]:
    dumps: list[InputPath] = []
    others, skipped = [], []
    for source in inputs:
        files = _files_in(source)
        found = [f for f in files if os.path.isfile(f.stored_at) and holds_heap_dump(f.stored_at)]
        dumps += found
        if found:
            skipped += [file.path for file in files if file not in found]
        else:
            others.append(source)
    if len(dumps) == 1:
        for source in others:  # The other dump may be missing or empty, which says more.
            arrange([source], {})
        raise UsageError(
            f"{dumps[0].path}: one heap dump cannot show growth. Take another from the same "
            "process after more work, and give both."
        )
    finding = Finding("files-skipped/beside-dumps", count=len(skipped), names=skipped)
    return dumps, others, [finding] if skipped else []


def _files_in(source: Any) -> list[InputPath]:
    """Empty for what is not a path, or leads nowhere: loading it will say so."""
    if isinstance(source, Mapping):
        source = list(source.values())
    if isinstance(source, list | tuple):
        return [file for each in source for file in _files_in(each)]
    with suppress(InputError):
        if isinstance(source, str | os.PathLike):
            return find_files(os.fspath(source))
    return []


def _batch_memory(batch: Batch) -> BatchMemory:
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


def _findings_of(memory: BatchMemory) -> Iterator[Finding]:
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
