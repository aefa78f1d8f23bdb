"""What the tools that write a CSV file share. Most have one row for each request."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Run, Tally
from rbstats.model.units import Floats, Unit
from rbstats.read.dates import moment_in
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.pacing import without_pauses
from rbstats.read.formats.table.cells import Column, Mask, Rows, Sheet
from rbstats.read.formats.table.columns import column_dates, row_groups, statuses
from rbstats.read.formats.table.delimited import ToolTable
from rbstats.read.formats.table.numbers import Numbers, looks_numeric

_HTTP_STATUS = re.compile(r"[1-9]\d\d(?:[.,]0+)?")


@dataclass(frozen=True)
class ToolCsv:
    """A tool's table, whose columns are asked for by their headings."""

    sheet: Sheet
    decimal: str | None

    def __contains__(self, heading: str) -> bool:
        return self.sheet.find(heading) is not None

    def __getitem__(self, heading: str) -> Column:
        return self.sheet.column(heading)

    def place(self, row: int, heading: str) -> str:
        return self.sheet.place(row, self[heading])

    def take(self, rows: Rows | Sequence[int]) -> ToolCsv:
        return self if len(rows) == len(self.sheet) else replace(self, sheet=self.sheet.take(rows))

    def numbers(self, heading: str, unit: Unit | None = None) -> Floats:
        """A column with no empty cell, converted from the tool's ``unit``."""
        return Numbers(self.sheet, self.decimal).complete(self[heading], unit)

    def sizes(self, heading: str) -> Floats | None:
        """A column of sizes in bytes, if the file has it."""
        if heading not in self or not all(map(looks_numeric, self[heading].sample)):
            return None
        sizes = Numbers(self.sheet, self.decimal).read(self[heading], signed=True)[0]
        return np.where(sizes >= 0, sizes, np.nan)

    def times(self, heading: str) -> Floats:
        """A column of moments, as Unix time."""
        try:
            times = column_dates(self[heading])
        except ValueError:
            times = self[heading].mapped(moment_in, np.float64)
        if len(bad := np.flatnonzero(np.isnan(times))):
            raise InputError(
                f"{self.place(int(bad[0]), heading)}: this is not a time. A spreadsheet may have "
                "rounded it: use the file as the tool wrote it."
            )
        return times

    def statuses(self, heading: str, failed: Mask | None = None) -> NDArray[np.int16]:
        """A client other than HTTP writes anything here; ``failed`` then says how it ended."""
        column = self[heading]
        if failed is None:
            return statuses(self.sheet, column)
        is_http = column.mapped(lambda cell: bool(_HTTP_STATUS.fullmatch(cell)), bool)
        known = column.rewritten(lambda cell: cell if _HTTP_STATUS.fullmatch(cell) else "200")
        return np.where(failed & ~is_http, NO_ANSWER, statuses(self.sheet, known))

    def runs(self, requests: Requests, blank: Run, failed: Mask | None = None) -> Iterator[Run]:
        """One run, unless someone has joined files and added a ``run`` or ``variant`` column.

        ``failed`` marks the rows that the tool itself turned down.
        """
        sheet = self.sheet
        blank = blank.with_fields(findings=(*sheet.notes, *blank.findings))
        added = {name: column for name in ("variant", "run") if (column := sheet.find(name))}
        if not len(sheet):
            yield blank.with_measured(requests=requests)
        for rows in row_groups(list(added.values()), len(sheet)):
            labels = {name: column[int(rows[0])] for name, column in added.items()}
            run = blank.with_labels(labels).with_fields(id=labels.get("run", ""))
            own = requests.take(rows)
            if own.start is not None and (start := _end_to_end(sheet, own, rows)) is not None:
                own = replace(own, start=start)
                run = run.with_findings(Finding("tests-appended", tests=len(sheet.repeats) + 1))
            if failed is not None:
                run = run.with_outcome(tally=_turned_down(own, failed[rows]))
            if own.size is not None and not np.isnan(own.size).all():
                run = run.with_outcome(answer_size=float(np.nanmean(own.size)))
            yield run.with_measured(requests=own.by_start())


def csv_format(
    name: str,
    title: str,
    headings: Sequence[str],
    read: Callable[[ToolCsv], Iterable[Run]],
    for_requests: str = "",
) -> Format:
    """A format that is known by some of its headings."""
    layout = ToolTable(*headings)

    def recognise(content: Content) -> bool:
        return not content.is_json and layout.recognise(content)

    def read_table(content: Content) -> Iterable[Run]:
        return read(ToolCsv(layout.sheet(content), content.hints.decimal))

    return Format(name, title, recognise, read_table, for_requests)


def endpoint_tag(names: Sequence[str]) -> dict[str, NDArray[np.object_]]:
    return {"endpoint": np.array(names, dtype=object)}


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
