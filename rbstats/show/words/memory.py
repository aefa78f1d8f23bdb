"""The words of ``memory``."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from statistics import median

from rbstats.analysis.memory.api import BatchMemory, MemoryResult
from rbstats.analysis.memory.heap_growth import ClassGrowth, HeapGrowth, LineGrowth
from rbstats.analysis.memory.over_time import Trend
from rbstats.model.numbers import MISSING, percent, quantity
from rbstats.model.units import BYTES, SECONDS
from rbstats.phrases import counted, listing
from rbstats.show.document import Block, Code, Table, run_counts

_MOST_ROWS = 8
_GEM = re.compile(r".*/gems/[^/]+/lib/")
_CAUSES = {
    "ruby-objects": "looks like a leak of Ruby objects: more of them outlive each collection. "
    "Heap dumps will show where they are made, and what holds them.",
    "fragmented-heap": "looks like a fragmented heap: Ruby keeps adding slots, but has no more "
    "live objects. Try GC.compact, and look for requests that make very many objects at once.",
    "outside-heap": "looks like growth outside Ruby's heap, whose slots do not account for it. "
    "Try MALLOC_ARENA_MAX=2 or jemalloc. If it goes on, suspect a C extension, or a few large "
    "strings or arrays, which heap dumps will show.",
}


def headline(result: MemoryResult) -> str:
    parts = [dumps_in_brief(result.heap_growth)] if result.heap_growth else []
    if answers := "; ".join(f"{each.name}: {in_brief(each)}" for each in result.batches):
        parts.append(f"{answers} ({run_counts(result.inputs)})")
    return "; ".join(parts)


def blocks(result: MemoryResult) -> Iterator[Block]:
    if result.heap_growth:
        yield from _dump_blocks(result.heap_growth)
    yield from (f"{each.name} {_CAUSES[each.cause]}" for each in result.batches if each.cause)
    yield from _over_time_blocks(result.batches)
    yield from _heap_blocks(result.batches)


def size_in_words(size: float, /) -> str:
    return quantity(size, BYTES)


def _rate_in_words(rate: float, /) -> str:
    """By the hour where a minute's growth would be too small to picture."""
    is_slow = 0 < abs(rate) * 60 < 2**20 / 10
    return f"{size_in_words(rate * 3600)}/h" if is_slow else f"{size_in_words(rate * 60)}/min"


def in_brief(memory: BatchMemory) -> str:
    if (trend := memory.trend) is None:
        if memory.heap:
            return f"{percent(memory.heap.fragmentation)} of the heap's slots are empty"
        return f"{size_in_words(memory.rss or 0)} at the end"
    if trend.kind == "too-short":
        return "too short to tell"
    text = "growing" if trend.kind == "growing" else "levelling off"
    if memory.plateau is not None:
        several = any(life.process for life in trend.lives)
        text += f" at {size_in_words(memory.plateau)}{' a process' if several else ''}"
    elif memory.rate is not None:
        text += f" by {_rate_in_words(memory.rate)}"
    elif not trend.is_rss:
        text = f"live objects {text}"
    if trend.processes:
        noun = "process" if len(trend.processes) == 1 else "processes"
        text += f" in {noun} {listing(trend.processes, 4)}"
    return text + (" between restarts" if trend.restarts else "")


def place_of(site: LineGrowth) -> str:
    """A file and line, short enough for a table."""
    if site.file is None:
        return "untraced"
    file = _GEM.sub("", site.file)
    if file.startswith("/") and file.count("/") > 3:
        file = "/".join(["...", *file.split("/")[-3:]])
    return f"{file}:{site.line}"


def dumps_in_brief(growth: HeapGrowth) -> str:
    dumps = counted(len(growth.dumps), "heap dump")
    if not growth.piles:
        if growth.classes:
            most = growth.classes[0]
            return f"{_more(most.objects, most.name, most.bytes)}, at no one line ({dumps})"
        return f"{'the heap shrank' if growth.has_shrunk else 'nothing piles up'} ({dumps})"
    pile = next((each for each in growth.piles if each.still_growing), growth.piles[0])
    made = f"made at {place_of(pile)} and " if pile.file else ""
    found = f"{_more(pile.of_its_kind, pile.kind, pile.bytes)}, {made}held by {pile.held_by}"
    if pile.still_growing is False:
        size = size_in_words(sum(each.bytes for each in growth.piles))
        return f"nothing keeps growing: {size} arrived and stayed, and then it stopped ({dumps})"
    if pile.still_growing:
        each = pile.bytes_per_request
        found += ", and still growing" + (f" by {size_in_words(each)} a request" if each else "")
    return f"{found} ({dumps})"


def _more(objects: int, kind: str, size: int) -> str:
    if objects <= 0:
        return f"{size_in_words(size)} more in the same {kind}"
    return f"{objects:,} more {kind} object{'s' * (objects > 1)} ({size_in_words(size)} in all)"


def _dump_blocks(growth: HeapGrowth) -> Iterator[Block]:
    between = "Growth" if len(growth.dumps) == 2 else "What arrived and stayed,"
    if growth.sites:
        rows = [[place_of(each), *_amount(each), _state(each)] for each in growth.sites]
        yield _longest(("made at", "objects", "size", "class"), rows, f"{between} by line", (0, 3))
        rows = [[size_in_words(each.bytes), each.held_by] for each in growth.piles]
        yield _longest(("in all", "held by"), rows, "Who holds them", (1,))
    if growth.classes:
        rows = [[each.name, *_amount(each)] for each in growth.classes]
        yield _longest(("class", "objects", "size"), rows, f"{between} by class", (0,))
    rows = [
        [os.path.basename(d.file), f"{d.objects:,}", size_in_words(d.bytes), f"{d.untraced:,}"]
        for d in growth.dumps
    ]
    yield Table(("", "live objects", "size", "untraced"), rows, "The dumps")


def _amount(growth: LineGrowth | ClassGrowth) -> list[str]:
    return [f"{growth.objects:+,}", f"+{size_in_words(growth.bytes)}"]


def kinds_of(site: LineGrowth) -> str:
    name = site.kind.rpartition("::")[2]
    return name if site.of_its_kind >= 0.95 * site.objects else f"{name} and others"


def _state(site: LineGrowth) -> str:
    return kinds_of(site) + (" (has stopped)" if site.still_growing is False else "")


def _longest(
    header: Sequence[str], rows: list[list[str]], title: str, words: Sequence[int]
) -> Table:
    more = len(rows) - _MOST_ROWS
    footer = (
        f"{more:,} smaller {'one is' if more == 1 else 'ones are'} in the JSON." if more > 0 else ""
    )
    return Table(header, rows[:_MOST_ROWS], title, footer, words)


def _over_time_blocks(memories: Sequence[BatchMemory]) -> Iterator[Block]:
    if rows := [_rss_row(each, each.rss_trend) for each in memories if each.rss_trend]:
        header = ["", "class", "size or rate", "interval", "watched for"]
        footer = (
            "Steady growth suggests a leak, and growth that levels off suggests caches and "
            "fragmentation. Neither says what happens after the runs end."
        )
        yield Table(header, rows, "RSS over time", footer, (0, 1))
    if rows := [_objects_row(each, each.object_trend) for each in memories if each.object_trend]:
        header = ["", "class", "at first", "at last", "samples"]
        yield Table(header, rows, "Live objects over time, from GC.stat", words=(0, 1))


def _rss_row(memory: BatchMemory, rss: Trend) -> list[str]:
    spell, size, interval = _rate_in_words if rss.rate else size_in_words, MISSING, MISSING
    if found := rss.rate or rss.plateau:
        size = spell(found.estimate)
        if found.low is not None and found.high is not None:
            low, high = spell(found.low), spell(found.high)
            interval = f"{low.removesuffix(' ' + high.partition(' ')[2])} to {high}"
    return [memory.name, rss.kind, size, interval, quantity(memory.duration, SECONDS)]


def _objects_row(memory: BatchMemory, objects: Trend) -> list[str]:
    lives = objects.judged or objects.lives
    ends = (f"{median(life.size[at] for life in lives):,.0f}" for at in (0, -1))
    return [memory.name, objects.kind, *ends, f"{sum(len(life.size) for life in lives):,}"]


def _heap_blocks(memories: Sequence[BatchMemory]) -> Iterator[Block]:
    heaps = [(each, each.heap) for each in memories if each.heap]
    rows = [
        [each.name, f"{h.live_slots:,}", f"{h.available_slots:,}", percent(h.fragmentation)]
        for each, h in heaps
    ]
    if rows:
        header = ["", "live slots", "available slots", "fragmentation"]
        yield Table(header, rows, "Ruby's heap, from GC.stat")
    # A heap that is still growing has no size worth starting at.
    for memory, heap in heaps:
        if heap.settings and memory.kind != "growing":
            yield (
                f"To start {memory.name} at that heap size, which trades some memory for fewer "
                "collections:"
            )
            yield Code([f"export {name}={value}" for name, value in heap.settings.items()])
