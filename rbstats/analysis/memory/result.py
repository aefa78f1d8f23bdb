"""The result of ``memory``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from rbstats.analysis.memory.heap import Heap
from rbstats.analysis.result import Record, Result, batch_fields, run_counts
from rbstats.model.batch import Batch
from rbstats.model.run import Run
from rbstats.model.units import BYTES, SECONDS
from rbstats.render import numbers
from rbstats.render.document import Block, Code, Table
from rbstats.stats.growth import Growth, Kind
from rbstats.stats.intervals import Interval


@dataclass(frozen=True)
class Usage:
    """One batch. ``kind`` is that of most runs, and None where there is only a GC.stat."""

    batch: Batch
    kind: Kind | None
    plateau: Interval | None
    rate: Interval | None
    growth: dict[Run, Growth]
    heap: Heap | None

    @property
    def duration(self) -> float | None:
        spans = [np.ptp(run.measured.memory.time) for run in self.growth if run.measured.memory]
        return float(np.median(spans)) if spans else None

    @property
    def in_brief(self) -> str:
        if self.plateau:
            return f"levelling off at {_size(self.plateau.estimate)}"
        if self.rate:
            return f"growing by {_pace(self.rate.estimate)}"
        if self.kind is None and self.heap:
            return f"{numbers.percent(self.heap.fragmentation)} of the heap's slots are empty"
        return "too short to tell"


def _size(size: float) -> str:
    return numbers.quantity(size, BYTES)


def _pace(rate: float) -> str:
    return f"{_size(rate * 60)}/min"


@dataclass(frozen=True, eq=False, repr=False)
class MemoryResult(Result):
    usages: Sequence[Usage]

    @property
    def headline(self) -> str:
        findings = "; ".join(f"{each.batch.name}: {each.in_brief}" for each in self.usages)
        return f"{findings} ({run_counts(self._batches)})"

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = []
        if rows := [_row(each) for each in self.usages if each.kind]:
            header = ["", "class", "size or rate", "interval", "watched for"]
            footer = (
                "Steady growth suggests a leak; growth that levels off, caches and fragmentation. "
                "Neither says what happens after the runs end."
            )
            blocks.append(Table(header, rows, "RSS over time", footer, (0, 1)))
        heaps = {each.batch.name: each.heap for each in self.usages if each.heap}
        if heaps:
            rows = [
                [
                    name,
                    f"{h.live_slots:,}",
                    f"{h.available_slots:,}",
                    numbers.percent(h.fragmentation),
                ]
                for name, h in heaps.items()
            ]
            header = ["", "live slots", "available slots", "fragmentation"]
            blocks.append(Table(header, rows, "Ruby's heap, from GC.stat"))
        for name, heap in heaps.items():
            blocks.append(f"To start the next run of {name} at that heap size:")
            blocks.append(Code([f"export {key}={value}" for key, value in heap.settings.items()]))
        return blocks

    def _fields(self) -> Record:
        batches = [
            {
                **batch_fields(each.batch),
                **_flat(each),
                "runs": [
                    {"id": run.id, "class": own.kind, "plateau": own.plateau, "rate": own.rate}
                    for run, own in each.growth.items()
                ],
                "heap": asdict(each.heap) if each.heap else None,
            }
            for each in self.usages
        ]
        return {"batches": batches}

    def _records(self) -> list[Record]:
        return [_flat(each) | _flat_heap(each.heap) for each in self.usages]


def _flat_heap(heap: Heap | None) -> Record:
    return {"fragmentation": heap.fragmentation, **heap.settings} if heap else {}


def _row(usage: Usage) -> list[str]:
    found, spell = (usage.rate, _pace) if usage.rate else (usage.plateau, _size)
    ends = [spell(end) for end in (found.low, found.high) if end is not None] if found else []
    return [
        usage.batch.name,
        usage.kind or "",
        spell(found.estimate) if found else numbers.MISSING,
        " to ".join(ends) or numbers.MISSING,
        numbers.quantity(usage.duration, SECONDS),
    ]


def _flat(usage: Usage) -> Record:
    record: Record = {"name": usage.batch.name, "class": usage.kind, "duration": usage.duration}
    for key, found in (("plateau", usage.plateau), ("rate", usage.rate)):
        values = (found.estimate, found.low, found.high) if found else (None, None, None)
        record |= dict(zip((key, f"{key}_low", f"{key}_high"), values, strict=True))
    return record
