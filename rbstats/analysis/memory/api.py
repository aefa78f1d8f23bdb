"""``rbstats.memory``."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Unpack

from rbstats.analysis import quality
from rbstats.analysis.inputs import Input, Selection, arrange, split_per
from rbstats.analysis.memory.heap_growth import heap_growth
from rbstats.analysis.memory.result import MemoryResult
from rbstats.analysis.memory.usage import usage_notes, usage_of
from rbstats.analysis.options import check_keywords
from rbstats.errors import InputError, UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding, Note
from rbstats.phrases import counted, listing, option
from rbstats.read.formats.heap_dump import holds_heap_dump
from rbstats.read.paths import InputPath, find_files
from rbstats.read.screening import require_runs


def memory(*inputs: Input, per: str | None = None, **selection: Unpack[Selection]) -> MemoryResult:
    """Say whether memory levels off or leaks and, from heap dumps, where.

    Args:
        inputs: Two or more ``ObjectSpace.dump_all`` files of one process, the earliest first, or
            a folder of them. Or batches, or anything that :func:`rbstats.load` takes, with RSS
            over time or ``GC.stat``.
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
    dumps, others, notes = _dumps_and_others(inputs)
    batches: list[Batch] = []
    if others or not dumps:
        arranged = arrange(others, selection)
        batches = split_per(arranged.batches, per)
        require_runs(batches)
        notes += arranged.findings
    elif given := [option(name) for name, value in {**selection, "per": per}.items() if value]:
        raise UsageError(f"heap dumps hold no runs to choose from. Leave out {listing(given)}.")
    usages = [usage_of(batch) for batch in batches]
    for batch, usage in zip(batches, usages, strict=True):
        notes += [*quality.mixed_notes(batch), *usage_notes(usage)]
    notes += [note for note in quality.loading_notes(batches) if note.code != "errors-unchecked"]
    growth, said = heap_growth(dumps) if dumps else (None, [])
    return MemoryResult(batches, [*said, *notes], usages, per, growth)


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
    finding = f"Skipped {counted(len(skipped), 'file')} beside the heap dumps: {listing(skipped)}."
    return dumps, others, [Note("files-skipped", finding)] if skipped else []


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
