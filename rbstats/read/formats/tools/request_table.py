"""What the tools that write one row for each request share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Run, Tally
from rbstats.model.units import Floats
from rbstats.read.dates import moments
from rbstats.read.formats.pacing import without_pauses
from rbstats.read.formats.table.cells import Column, Mask, Rows, Sheet
from rbstats.read.formats.table.columns import column_dates, row_groups
from rbstats.read.formats.table.numbers import Numbers, looks_numeric


def endpoint_tag(names: Sequence[str]) -> dict[str, NDArray[np.object_]]:
    return {"endpoint": np.array(names, dtype=object)}


def answer_sizes(sheet: Sheet, heading: str, decimal: str | None) -> Floats | None:
    """A column of sizes in bytes, if the file has it."""
    column = sheet.find(heading)
    if column is None or not all(map(looks_numeric, column.sample)):
        return None
    sizes = Numbers(sheet, decimal).read(column, signed=True)[0]
    return np.where(sizes >= 0, sizes, np.nan)


def clock_times(sheet: Sheet, column: Column) -> Floats:
    """A column of moments, as Unix time."""
    try:
        times = column_dates(column)
    except ValueError:
        times = column.mapped(_moment, np.float64)
    if len(bad := np.flatnonzero(np.isnan(times))):
        raise InputError(
            f"{sheet.place(int(bad[0]), column)}: this is not a time. A spreadsheet may have "
            "rounded it: use the file as the tool wrote it."
        )
    return times


def _moment(cell: str) -> float:
    try:
        return float(moments([cell])[0])
    except ValueError:
        return np.nan


def from_clock(run: Run) -> Run:
    """A run whose starts are Unix times, with the first of them as its own start."""
    requests = run.requests
    if requests is None or requests.start is None or not len(requests):
        return run
    first = float(requests.start.min())
    relative = replace(requests, start=np.round(requests.start - first, 6))
    return without_pauses(
        run.with_measured(requests=relative.by_start()).with_origin(started=first)
    )


def runs_of(
    sheet: Sheet,
    requests: Requests,
    blank: Run,
    *,
    failed: Mask | None = None,
) -> Iterator[Run]:
    """One run, unless someone has joined files and added a ``run`` or ``variant`` column.

    ``failed`` marks the rows that the tool itself turned down.
    """
    blank = blank.with_fields(findings=(*sheet.notes, *blank.findings))
    added = {name: column for name in ("variant", "run") if (column := sheet.find(name))}
    if not len(sheet):
        yield blank.with_measured(requests=requests)
    for rows in row_groups(list(added.values()), len(sheet)):
        labels = {name: column[int(rows[0])] for name, column in added.items()}
        run = blank.with_fields(id=labels.get("run", blank.id), labels={**blank.labels, **labels})
        own = requests.take(rows)
        if own.start is not None and (start := _end_to_end(sheet, own, rows)) is not None:
            own = replace(own, start=start)
            run = run.with_findings(Finding("tests-appended", tests=len(sheet.repeats) + 1))
        if failed is not None:
            run = run.with_outcome(tally=_turned_down(own, failed[rows]))
        if own.size is not None and not np.isnan(own.size).all():
            run = run.with_outcome(answer_size=float(np.nanmean(own.size)))
        yield run.with_measured(requests=own.by_start())


def _turned_down(requests: Requests, failed: Mask) -> Tally | None:
    """What the tool's own marks add to the statuses, or say in their place."""
    if (status := requests.status) is None:
        return Tally(len(requests), possible_5xx=int(failed.sum()))
    count = int((failed & (status > 0) & (status < 400)).sum())
    return Tally(0, failed_checks=count) if count else None


def _end_to_end(sheet: Sheet, requests: Requests, rows: Rows) -> Floats | None:
    """Starts for tests that were appended, each counting from 0; None if there is one test."""
    if not sheet.repeats or requests.start is None:
        return None
    test = np.searchsorted(sheet.repeats, np.array(sheet.positions)[rows])
    start, end = requests.start.copy(), None
    for own in (test == each for each in np.unique(test)):
        begins, ends = start[own].min(), (start + requests.latency)[own].max()
        is_afresh = requests.start[own].min() - requests.start.min() < (ends - begins) / 100
        if end is not None and is_afresh:
            start[own] += end - begins
        end = (start + requests.latency)[own].max()
    return None if np.array_equal(start, requests.start) else start
