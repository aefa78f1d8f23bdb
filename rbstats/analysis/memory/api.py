"""``rbstats.memory``."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Unpack

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange, split_per
from rbstats.analysis.memory.heap import SMALLEST_SLOTS, heap_of
from rbstats.analysis.memory.result import MemoryResult, Usage
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.notes import Note, merge_notes
from rbstats.phrases import listing
from rbstats.screening import require_runs
from rbstats.stats.growth import FEWEST_SAMPLES, Kind, fit_growth
from rbstats.stats.intervals import Interval, median_interval


def memory(*inputs: Input, per: str | None = None, **selection: Unpack[Selection]) -> MemoryResult:
    """Say whether RSS levels off or keeps growing, and what ``GC.stat`` shows.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes.
        per: A label by which to split each batch further.
        selection: ``by``, ``where``, ``rename`` and the options of ``load``.
    """
    arranged = arrange(inputs, selection)
    batches = split_per(arranged.batches, per)
    require_runs(batches)
    every = [_usage(batch) for batch in batches]
    notes = [*arranged.notes, *(note for usage in every for note in _notes(usage))]
    notes += [note for note in quality.loading_notes(batches) if note.code != "errors-unchecked"]
    return MemoryResult(batches, merge_notes(notes), every)


def _usage(batch: Batch) -> Usage:
    growth = {
        run: fit_growth(run.measured.memory.time, run.measured.memory.rss)
        for run in batch.kept
        if run.measured.memory
    }
    heap = heap_of([run.measured.gc_stat for run in batch.kept if run.measured.gc_stat])
    if not growth and heap is None:
        raise UsageError(
            f"{batch.origin} holds neither RSS over time nor a GC.stat. Use `rbstats "
            "record`, a table with time_s and rss_kb columns, or the output of GC.stat.to_json. "
            "To compare one RSS a run, use `rbstats compare --metric rss`."
        )
    kind: Kind | None = None
    if growth:
        kind, votes = Counter(each.kind for each in growth.values()).most_common(1)[0]
        kind = kind if votes > len(growth) / 2 else "too-short"
    plateaus = [each.plateau for each in growth.values() if each.plateau is not None]
    rates = [each.rate for each in growth.values() if each.rate is not None]
    return Usage(
        batch,
        kind,
        _typical(plateaus) if kind == "levelling-off" else None,
        _typical(rates) if kind == "growing" else None,
        growth,
        heap,
    )


def _typical(values: list[float]) -> Interval:
    return median_interval(np.array(values))


def _notes(usage: Usage) -> Iterator[Note]:
    name, kinds = usage.batch.name, Counter(each.kind for each in usage.growth.values())
    yield from quality.mixed_notes(usage.batch)
    if len(kinds) > 1:
        tally = listing(f"{count} {kind}" for kind, count in kinds.items())
        yield Note("runs-disagree", f"The runs of {name} disagree: {tally}.", "Record for longer.")
    elif usage.kind == "too-short":
        why = f"it has fewer than {FEWEST_SAMPLES} samples of RSS"
        if any(each.fitted is not None for each in usage.growth.values()):
            why = "its RSS was still rising at the end, but too briefly or too unevenly for a leak"
        yield Note("too-short", f"{name} is too short to tell: {why}.", "Record for longer.")
    if usage.heap and SMALLEST_SLOTS in usage.heap.settings:
        yield Note(
            "slot-sizes",
            "From Ruby 3.3 each slot size has its own setting, and GC.stat gives only their sum, "
            "which is shown for the smallest size.",
            "To divide it, set RUBY_GC_HEAP_n_INIT_SLOTS from GC.stat_heap(n, :heap_eden_slots).",
        )
