"""``rbstats.memory`` and its result."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Unpack

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange, split_per
from rbstats.analysis.memory.heap_growth import HeapGrowth, heap_growth
from rbstats.analysis.memory.usage import BatchMemory, batch_memory, findings_of
from rbstats.analysis.options import check_keywords
from rbstats.analysis.result import Entries, Record, Result, as_json, key
from rbstats.errors import InputError, UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.phrases import listing, option
from rbstats.read.formats.dyno_memory import dynos_alone
from rbstats.read.formats.heap_dump import holds_heap_dump
from rbstats.read.paths import InputPath, find_files
from rbstats.read.screening import require_runs

_NESTED = ("kept", "rejected", "rejected_runs", "runs", "heap", "growing_processes")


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
    memories = [batch_memory(batch) for batch in batches]
    for each in memories:
        findings += [*quality.mixed_notes(each.batch), *findings_of(each)]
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
