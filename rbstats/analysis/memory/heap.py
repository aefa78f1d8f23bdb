"""What Ruby's ``GC.stat`` says about the heap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

_LIMITS = {
    "RUBY_GC_MALLOC_LIMIT": "malloc_increase_bytes_limit",
    "RUBY_GC_OLDMALLOC_LIMIT": "oldmalloc_increase_bytes_limit",
}
# Ruby 3.3 added this counter, and replaced RUBY_GC_HEAP_INIT_SLOTS by one for each slot size.
_SINCE_3_3 = "marking_time"
SMALLEST_SLOTS = "RUBY_GC_HEAP_0_INIT_SLOTS"


@dataclass(frozen=True)
class Heap:
    """Medians over a batch's runs."""

    live_slots: int
    available_slots: int
    fragmentation: float
    settings: dict[str, int]


def heap_of(stats: Sequence[Mapping[str, int]]) -> Heap | None:
    stats = [s for s in stats if s.get("heap_available_slots") and "heap_live_slots" in s]
    if not stats:
        return None

    def typical(key: str) -> int:
        return round(median(stat[key] for stat in stats))

    slots = SMALLEST_SLOTS if _SINCE_3_3 in stats[0] else "RUBY_GC_HEAP_INIT_SLOTS"
    sources = {slots: "heap_available_slots", **_LIMITS}
    return Heap(
        typical("heap_live_slots"),
        typical("heap_available_slots"),
        median(1 - stat["heap_live_slots"] / stat["heap_available_slots"] for stat in stats),
        {name: typical(key) for name, key in sources.items() if all(key in s for s in stats)},
    )
