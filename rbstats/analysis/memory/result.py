"""The result of ``memory``."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from rbstats.analysis.memory.heap_growth import HeapGrowth, SiteGrowth
from rbstats.analysis.memory.usage import (
    CAUSES,
    Usage,
    ends_of,
    in_brief,
    plateau_of,
    rate_in_words,
    size_in_words,
)
from rbstats.analysis.result import Entries, Record, Result, as_json, key
from rbstats.model import numbers
from rbstats.model.units import SECONDS
from rbstats.phrases import counted
from rbstats.show.document import Block, Code, Table
from rbstats.show.results import run_counts

_MOST_ROWS = 8
_GEM = re.compile(r".*/gems/[^/]+/lib/")
_COLUMNS = (
    "name", "class", "duration", "plateau", "plateau_low", "plateau_high", "rate", "rate_low",
    "rate_high", "cause", "restarts", "rss",
)  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class MemoryResult(Result):
    """Whether memory grows, and where.

    Attributes:
        batches: A :class:`Usage` for each batch, by position or by name, with its ``kind``,
            ``plateau``, ``rate``, ``cause``, ``runs`` and ``heap``.
        heap_growth: From heap dumps, a :class:`HeapGrowth` with ``classes``, ``sites``, ``piles``
            and ``dumps``; otherwise None.
        notes: What to know before trusting this result.
    """

    _usages: Sequence[Usage]
    _per: str | None
    heap_growth: HeapGrowth | None

    @key
    def batches(self) -> Entries[Usage]:
        return Entries(self._usages)

    @property
    def headline(self) -> str:
        parts = [dumps_in_brief(self.heap_growth)] if self.heap_growth else []
        if self._usages:
            findings = "; ".join(f"{each.name}: {in_brief(each)}" for each in self._usages)
            parts.append(f"{findings} ({run_counts(self.inputs)})")
        return "; ".join(parts)

    def _blocks(self) -> list[Block]:
        return [
            *(_dump_blocks(self.heap_growth) if self.heap_growth else ()),
            *(f"{each.name} {CAUSES[each.cause]}" for each in self._usages if each.cause),
            *_over_time_blocks([each for each in self._usages if each.kind]),
            *_heap_blocks(self._usages),
        ]

    def records(self) -> list[Record]:
        sites: list[Record] = as_json(self.heap_growth.sites) if self.heap_growth else []
        return [*sites, *map(_record, self._usages)]


def _record(usage: Usage) -> Record:
    whole, heap = as_json(usage), usage.heap
    own = {name: whole[name] for name in _COLUMNS}
    return own | ({"fragmentation": heap.fragmentation, **heap.settings} if heap else {})


def place_of(site: SiteGrowth) -> str:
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
        return f"{'the heap shrank' if growth._has_shrunk else 'nothing piles up'} ({dumps})"
    pile = next((each for each in growth.piles if each.still_growing), growth.piles[0])
    made = f"made at {place_of(pile)} and " if pile.file else ""
    found = f"{_more(pile._of_its_kind, pile.kind, pile.bytes)}, {made}held by {pile.held_by}"
    if pile.still_growing is False:
        size = size_in_words(sum(each.bytes for each in growth.piles))
        return f"nothing keeps growing: {size} arrived and stayed, and then it stopped ({dumps})"
    return f"{found}{', and still growing' if pile.still_growing else ''} ({dumps})"


def _more(objects: int, kind: str, size: int) -> str:
    if objects <= 0:
        return f"{size_in_words(size)} more in the same {kind}"
    return f"{objects:,} more {kind} object{'s' * (objects > 1)} ({size_in_words(size)} in all)"


def _dump_blocks(growth: HeapGrowth) -> Iterator[Block]:
    between = "Growth" if len(growth.dumps) == 2 else "What arrived and stayed,"
    if growth.sites:
        rows = [
            [place_of(each), *_amount(each.objects, each.bytes), _state(each)]
            for each in growth.sites
        ]
        yield _longest(("made at", "objects", "size", "class"), rows, f"{between} by line", (0, 3))
        rows = [[size_in_words(each.bytes), each.held_by] for each in growth.piles]
        yield _longest(("in all", "held by"), rows, "Who holds them", (1,))
    if growth.classes:
        rows = [[each.name, *_amount(each.objects, each.bytes)] for each in growth.classes]
        yield _longest(("class", "objects", "size"), rows, f"{between} by class", (0,))
    rows = [
        [os.path.basename(d.file), f"{d.objects:,}", size_in_words(d.bytes), f"{d.untraced:,}"]
        for d in growth.dumps
    ]
    yield Table(("", "live objects", "size", "untraced"), rows, "The dumps")


def _amount(objects: int, size: int) -> list[str]:
    return [f"{objects:+,}", f"+{size_in_words(size)}"]


def kinds_of(site: SiteGrowth) -> str:
    name = site.kind.rpartition("::")[2]
    return name if site._of_its_kind >= 0.95 * site.objects else f"{name} and others"


def _state(site: SiteGrowth) -> str:
    name = kinds_of(site)
    return f"{name} (has stopped)" if site.still_growing is False else name


def _longest(
    header: Sequence[str], rows: list[list[str]], title: str, words: Sequence[int]
) -> Table:
    more = len(rows) - _MOST_ROWS
    footer = (
        f"{more:,} smaller {'one is' if more == 1 else 'ones are'} in the JSON." if more > 0 else ""
    )
    return Table(header, rows[:_MOST_ROWS], title, footer, words)


def _over_time_blocks(usages: Sequence[Usage]) -> Iterator[Block]:
    if rows := [_rss_row(each) for each in usages if each._rss]:
        header = ["", "class", "size or rate", "interval", "watched for"]
        footer = (
            "Steady growth suggests a leak, and growth that levels off suggests caches and "
            "fragmentation. Neither says what happens after the runs end."
        )
        yield Table(header, rows, "RSS over time", footer, (0, 1))
    if rows := [_objects_row(each) for each in usages if each._objects]:
        header = ["", "class", "at first", "at last", "samples"]
        yield Table(header, rows, "Live objects over time, from GC.stat", words=(0, 1))


def _rss_row(usage: Usage) -> list[str]:
    assert usage._rss is not None
    values, spell = (usage.plateau, usage.plateau_low, usage.plateau_high), size_in_words
    if usage._trend is not usage._rss:  # The objects decided, but this row is about RSS.
        values = ends_of(plateau_of(usage._rss))
    if usage.rate is not None:
        values, spell = (usage.rate, usage.rate_low, usage.rate_high), rate_in_words
    found, low, high = (numbers.MISSING if each is None else spell(each) for each in values)
    interval = numbers.MISSING if values[1] is None else f"{low} to {high}"
    return [usage.name, usage._rss.kind, found, interval, numbers.quantity(usage.duration, SECONDS)]


def _objects_row(usage: Usage) -> list[str]:
    assert usage._objects is not None
    lives = usage._objects.judged or usage._objects.lives
    ends = (f"{median(life.size[at] for life in lives):,.0f}" for at in (0, -1))
    return [usage.name, usage._objects.kind, *ends, f"{sum(len(life.size) for life in lives):,}"]


def _heap_blocks(usages: Sequence[Usage]) -> Iterator[Block]:
    heaps = [(each, each.heap) for each in usages if each.heap]
    rows = [
        [each.name, f"{h.live_slots:,}", f"{h.available_slots:,}", numbers.percent(h.fragmentation)]
        for each, h in heaps
    ]
    if rows:
        header = ["", "live slots", "available slots", "fragmentation"]
        yield Table(header, rows, "Ruby's heap, from GC.stat")
    # A heap that is still growing has no size worth starting at.
    for usage, heap in heaps:
        if heap.settings and usage.kind != "growing":
            yield (
                f"To start {usage.name} at that heap size, which trades some memory for fewer "
                "collections:"
            )
            yield Code([f"export {name}={value}" for name, value in heap.settings.items()])
