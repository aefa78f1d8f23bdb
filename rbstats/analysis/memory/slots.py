"""What one ``GC.stat`` a run says about Ruby's heap, and how to start it at that size."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from rbstats.analysis.result import Entry
from rbstats.model.findings import Finding

_LIMITS = {
    "RUBY_GC_MALLOC_LIMIT": "malloc_increase_bytes_limit",
    "RUBY_GC_OLDMALLOC_LIMIT": "oldmalloc_increase_bytes_limit",
}
_SINCE_3_1, _SINCE_3_3 = "time", "marking_time"  # Counters that those versions added.
_MOST_SLOTS_A_PAGE = 410  # Up to Ruby 3.1. From 3.2 a page is four times as large.


@dataclass(frozen=True, eq=False, repr=False)
class Heap(Entry):
    """Ruby's heap at the end of a run, as medians over a batch's runs.

    Attributes:
        live_slots, available_slots: How many slots hold an object, and how many there are.
        fragmentation: The share of them that is empty.
        settings: The environment variables that start a process with this heap.
    """

    live_slots: int
    available_slots: int
    fragmentation: float
    settings: dict[str, int]
    findings: Sequence[Finding] = field(repr=False)


def heap_of(stats: Sequence[Mapping[str, int]]) -> Heap | None:
    stats = [s for s in stats if s.get("heap_available_slots") and "heap_live_slots" in s]
    if not stats:
        return None
    shared = (key for key in stats[0] if all(key in stat for stat in stats))
    typical = {key: round(median(stat[key] for stat in stats)) for key in shared}
    slots, findings = _slot_settings(typical)
    return Heap(
        typical["heap_live_slots"],
        typical["heap_available_slots"],
        median(1 - stat["heap_live_slots"] / stat["heap_available_slots"] for stat in stats),
        {name: typical[key] for name, key in (slots | _LIMITS).items() if typical.get(key)},
        findings,
    )


def _slot_settings(stat: Mapping[str, int]) -> tuple[dict[str, str], list[Finding]]:
    """The counter that gives each setting. Only the counters tell which Ruby this is."""
    sizes = [key.partition(".")[0] for key in stat if key.endswith(".heap_eden_slots")]
    if _SINCE_3_3 in stat and sizes:
        return {f"RUBY_GC_HEAP_{n}_INIT_SLOTS": f"{n}.heap_eden_slots" for n in sizes}, []
    if _SINCE_3_3 in stat:
        return {"RUBY_GC_HEAP_0_INIT_SLOTS": "heap_available_slots"}, [Finding("slot-sizes")]
    pages = stat.get("heap_allocated_pages", 0)
    has_small_pages = 400 * pages <= stat["heap_available_slots"] <= _MOST_SLOTS_A_PAGE * pages
    if sizes or (_SINCE_3_1 in stat and not has_small_pages):
        return {}, [Finding("slots-on-3.2")]
    return {"RUBY_GC_HEAP_INIT_SLOTS": "heap_available_slots"}, []
