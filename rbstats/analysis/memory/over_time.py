"""A batch's memory over time: each lifetime of each process, their class, and its likely cause."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from rbstats.model.run import GcTrace, Run
from rbstats.model.units import Floats
from rbstats.read.formats.gc_stat import SLOT_BYTES
from rbstats.read.formats.heap_dump import Ints
from rbstats.read.formats.memory_samples import START_ID
from rbstats.stats.growth import (
    LEAST_GROWTH,
    SURE,
    VERY_SURE,
    Curve,
    Growth,
    Kind,
    growth_of,
    restarts,
)
from rbstats.stats.ranks import Interval, median_interval

Cause = Literal["ruby-objects", "fragmented-heap", "outside-heap"]

_LARGEST_SLOT = 640


@dataclass(frozen=True, eq=False)
class Lifetime:
    """A size's samples in one process, from a start to a restart."""

    run: Run
    process: str
    time: Floats  # Unless ``timed``, the samples' numbers.
    size: Floats
    timed: bool
    full_collections: tuple[Floats, Floats] | None = None  # When, and the objects that were left.

    @cached_property
    def curve(self) -> Curve | None:
        return Curve.of(self.time, self.size)

    @property
    def span(self) -> float:
        return float(self.time[-1] - self.time[0])


@dataclass(frozen=True, eq=False)
class Trend:
    """The class of some lifetimes. ``judged`` are those that it rests on."""

    lives: Sequence[Lifetime]
    judged: Sequence[Lifetime]
    growth: Growth
    is_rss: bool  # Or else it is of live objects.
    processes: Sequence[str] = ()  # Those that grow, where the others do not.
    unconfirmed: bool = False  # Objects pile up, but too few full collections show it.

    @property
    def kind(self) -> Kind:
        return self.growth.kind

    @property
    def timed(self) -> bool:
        return all(life.timed for life in self.lives)

    @property
    def curves(self) -> list[Curve]:
        return [life.curve for life in self.judged if life.curve]

    @property
    def restarts(self) -> int:
        return len(self.lives) - len({(life.run, life.process) for life in self.lives})

    @property
    def duration(self) -> float | None:
        """The seconds for which a typical run was watched."""
        times: dict[Run, list[float]] = {}
        for life in self.lives:
            times.setdefault(life.run, []).extend(life.time[[0, -1]])
        return float(np.median([np.ptp(each) for each in times.values()])) if self.timed else None

    @property
    def plateau(self) -> Interval | None:
        """In bytes."""
        is_level = self.is_rss and self.kind == "levelling-off"
        return median_interval(np.array([each.level for each in self.curves])) if is_level else None

    @property
    def rate(self) -> Interval | None:
        """In bytes a second."""
        return self.growth.rate if self.is_rss and self.timed and self.kind == "growing" else None


def rss_trend(runs: Sequence[Run]) -> Trend | None:
    return _trend([life for run in runs for life in _rss_lives(run)], _size_growth)


def object_trend(runs: Sequence[Run]) -> Trend | None:
    return _trend([life for run in runs for life in _slot_lives(run, None)], _object_growth)


def cause_of(runs: Sequence[Run], rss: Trend | None, objects: Trend | None) -> Cause | None:
    """What the growth looks like, where there is growth and GC.stat was watched."""
    if objects is None:
        return None
    rate = rss.growth.rate if rss else None
    if rss is None or rate is None or (rate.low or 0) <= 0:
        return "ruby-objects" if objects.kind == "growing" else None
    lives = [life for run in runs for life in _slot_lives(run, "heap_available_slots")]
    lives = [life for life in lives if not rss.processes or life.process in rss.processes]
    # The heap grows in rare, large steps, so its pace is taken from end to end.
    slots = float(np.mean([_pace(life.curve) for life in lives if life.curve] or [0]))
    is_heap = slots * SLOT_BYTES > rate.estimate / 5
    most = (objects.growth.rate.high or 0) if objects.growth.rate else 0
    if is_heap and objects.curves and slots > 10 * most:
        return "fragmented-heap"
    if objects.kind == "growing":
        return "ruby-objects"
    is_open = is_heap or not objects.curves or most * _LARGEST_SLOT > rate.estimate
    # Every young process grows outside the heap for a while, as it loads and fills its caches.
    return None if is_open or rss.kind != "growing" else "outside-heap"


def _pace(curve: Curve) -> float:
    start = len(curve.time) // 4
    return float((curve.size[-1] - curve.size[start]) / (curve.time[-1] - curve.time[start]))


def _trend(
    lives: Sequence[Lifetime], judge: Callable[[Sequence[Lifetime], float], Trend]
) -> Trend | None:
    """One worker that leaks is a leak. One run in several that does is a disagreement."""
    if not lives:
        return None
    apart = _worth_judging(lives)
    together = replace(judge([life for own in apart for life in own], SURE), lives=lives)
    if len(apart) < 2:
        return together
    kinds = [judge(own, VERY_SURE).kind for own in apart]
    growing = [life for own, k in zip(apart, kinds, strict=True) if k == "growing" for life in own]
    are_unlike = together.kind != "growing" or "levelling-off" in kinds
    if growing and are_unlike and all(life.process for life in growing):
        processes = list(dict.fromkeys(life.process for life in growing))
        return replace(judge(growing, SURE), lives=lives, processes=processes)
    if growing and together.kind == "levelling-off":
        return replace(together, growth=Growth("too-short"))
    return together


def _worth_judging(lives: Sequence[Lifetime]) -> list[list[Lifetime]]:
    """By process. What little was seen of one, or of one lifetime, is mostly its warming up.

    A worker that keeps being restarted has short lifetimes, and perhaps a new pid for each, but
    together they last as long as any process does.
    """
    runs: dict[Run, dict[str, list[Lifetime]]] = {}
    for life in lives:
        runs.setdefault(life.run, {}).setdefault(life.process, []).append(life)
    judged = []
    for processes in runs.values():
        enough = max(map(_watched, processes.values())) / 3
        brief = [life for own in processes.values() if _watched(own) < enough for life in own]
        for own in (*processes.values(), brief):
            if own and _watched(own) >= enough:
                longest = max(life.span for life in own)
                judged.append([life for life in own if life.curve and life.span >= longest / 3])
    return [own for own in judged if own]


def _watched(lives: Sequence[Lifetime]) -> float:
    """For how long any of them was running."""
    total, until = 0.0, -np.inf
    for start, end in sorted((life.time[0], life.time[-1]) for life in lives):
        total, until = total + max(end - max(start, until), 0), max(until, end)
    return total


def _size_growth(lives: Sequence[Lifetime], sure: float) -> Trend:
    curves = [life.curve for life in lives if life.curve]
    timed = all(life.timed for life in lives)
    return Trend(lives, lives, growth_of(curves, sure=sure, timed=timed), is_rss=True)


def _object_growth(lives: Sequence[Lifetime], sure: float) -> Trend:
    """Garbage that has grown old counts as live until a full collection, and so looks like a leak.

    The objects left by the last two full collections must show the growth too.
    """
    trend = replace(_size_growth(lives, sure), is_rss=False)
    growth, checked = trend.growth, [life for life in lives if life.full_collections]
    if growth.rate is None or not checked:
        return trend
    paces = [pace for life in checked if (pace := _lasting_pace(life)) is not None]
    if not paces:
        is_rising = (growth.rate.low or 0) > 0
        return replace(trend, growth=replace(growth, kind="too-short"), unconfirmed=is_rising)
    pace = float(np.median(paces))
    if growth.kind == "growing" and pace > growth.rate.estimate / 4:
        return trend
    if pace * np.median([each.duration / each.level for each in trend.curves]) < LEAST_GROWTH:
        return replace(trend, growth=Growth("levelling-off"))
    rate = Interval(pace, None, max(pace, growth.rate.high or 0))
    return replace(trend, growth=Growth("too-short", rate), unconfirmed=True)


def _lasting_pace(life: Lifetime) -> float | None:
    """None unless there were two full collections, and the last came after the warming up."""
    assert life.full_collections is not None
    time, left = life.full_collections
    if not len(time) or time[-1] < life.time[0] + 0.4 * life.span:
        return None
    if not len(earlier := np.flatnonzero(time <= time[-1] - life.span / 4)):
        return None
    return float((left[-1] - left[earlier[-1]]) / (time[-1] - time[earlier[-1]]))


def _rss_lives(run: Run) -> Iterator[Lifetime]:
    memory, gc = run.measured.memory, run.measured.gc_trace
    if memory is None:
        yield from _slot_lives(run, "rss") if gc and "rss" in gc.counters else ()
        return
    for process, rows in _by_process(memory.time, memory.process):
        for life in np.split(rows, restarts(memory.time[rows], memory.rss[rows])):
            yield Lifetime(run, process, memory.time[life], memory.rss[life], timed=True)


def _slot_lives(run: Run, counter: str | None) -> Iterator[Lifetime]:
    """Of one counter or, for None, of the live objects. A count that falls is a restart."""
    if (gc := run.measured.gc_trace) is None or "heap_live_slots" not in gc.counters:
        return
    if counter is not None and counter not in gc.counters:
        return
    time = np.arange(float(len(gc.counters["heap_live_slots"]))) if gc.time is None else gc.time
    pids = [f"{pid:.0f}" for pid in gc.counters["pid"]] if "pid" in gc.counters else None
    for process, rows in _by_process(time, pids):
        falls = np.diff(gc.counters.get("count", time)[rows]) < 0
        for each in np.split(rows, np.flatnonzero(falls) + 1):
            size = gc.counters[counter or "heap_live_slots"][each]
            life = Lifetime(run, process, time[each], size, timed=gc.time is not None)
            yield life if counter else _without_garbage(life, gc, each)


def _without_garbage(life: Lifetime, gc: GcTrace, rows: Ints) -> Lifetime:
    """``heap_live_slots`` counts garbage too, so it hides a leak until the heap has to grow.

    ``heap_marked_slots`` is what was live at the last collection, and ``old_objects_limit`` is
    twice what the last full one left.
    """
    known = {name: values[rows] for name, values in gc.counters.items()}
    changing = {name for name, values in known.items() if np.ptp(values)}
    if "count" in known and "count" not in changing:
        return replace(life, full_collections=(life.time[:0], life.size[:0]))
    if "heap_marked_slots" not in changing:
        return life
    marked = known["heap_marked_slots"].copy()
    # A sample in the middle of an incremental collection shows only what is marked so far.
    neighbours = np.minimum(marked[:-2], marked[2:])
    marked[1:-1] = np.where(marked[1:-1] < neighbours / 2, neighbours, marked[1:-1])
    life = replace(life, size=marked)
    if "major_gc_count" not in known:
        return life
    after = np.flatnonzero(np.diff(known["major_gc_count"])) + 1
    left = known["old_objects_limit"] / 2 if "old_objects_limit" in changing else life.size
    return replace(life, full_collections=(life.time[after], left[after]))


def _by_process(time: Floats, process: Sequence[str] | None) -> Iterator[tuple[str, Ints]]:
    """The rows of each, in time order. One process alone needs no name."""
    rows: dict[str, list[int]] = {}
    for row in np.argsort(time, kind="stable").tolist():
        rows.setdefault("" if process is None else process[row], []).append(row)
    names = {each: each.partition(START_ID)[0] for each in rows}
    is_alone = len(set(names.values())) == 1
    for each, own in rows.items():
        yield "" if is_alone else names[each], np.array(own)
