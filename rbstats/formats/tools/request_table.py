"""What the tools that write one row for each request share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.formats.table.cells import Column, Sheet
from rbstats.formats.table.columns import numbered
from rbstats.formats.table.dates import read_dates
from rbstats.model.notes import Note
from rbstats.model.requests import Requests
from rbstats.model.run import Run
from rbstats.model.units import Floats
from rbstats.phrases import counted


def endpoint_tag(names: Sequence[str]) -> dict[str, NDArray[np.object_]]:
    return {"endpoint": np.array(names, dtype=object)}


def clock_times(sheet: Sheet, column: Column) -> Floats:
    """A column of moments, as Unix time."""
    try:
        times = np.array(read_dates(column.cells), dtype=np.float64)
    except ValueError:
        times = np.array([_moment(cell) for cell in column.cells])
    if len(bad := np.flatnonzero(np.isnan(times))):
        raise InputError(
            f"{sheet.place(int(bad[0]), column)}: this is not a time. A spreadsheet may have "
            "rounded it: use the file as the tool wrote it."
        )
    return times


def _moment(cell: str) -> float:
    try:
        return read_dates([cell])[0] or np.nan
    except ValueError:
        return np.nan


def from_clock(run: Run) -> Run:
    """A run whose starts are Unix times, with the first of them as its own start."""
    requests = run.requests
    if requests is None or requests.start is None or not len(requests):
        return run
    first = float(requests.start.min())
    relative = replace(requests, start=np.round(requests.start - first, 6))
    return run.with_measured(requests=relative.by_start()).with_origin(started=first)


def runs_of(sheet: Sheet, requests: Requests, blank: Run) -> Iterator[Run]:
    """One run, unless someone has joined files and added a ``run`` or ``variant`` column."""
    blank = replace(blank, notes=(*sheet.notes, *blank.notes))
    added = {name: column.cells for name in ("variant", "run") if (column := sheet.find(name))}
    if not added or not len(sheet):
        yield blank.with_measured(requests=requests.by_start())
        return
    codes = numbered(list(zip(*added.values(), strict=True)))
    for code in range(int(codes.max()) + 1):
        rows = np.flatnonzero(codes == code)
        labels = {name: cells[rows[0]] for name, cells in added.items()}
        own = requests.take(rows).by_start()
        yield replace(blank, id=labels.get("run", ""), labels=labels).with_measured(requests=own)


def failed_checks(count: int, tool: str) -> tuple[Note, ...]:
    """Answers with a good status that the test plan's own checks turned down."""
    finding = f"{tool} marked {counted(count, 'answer')} with a good status as failed."
    remedy = "Their timings count; look at the test's assertions."
    return (Note("checks-failed", finding, remedy),) if count else ()
