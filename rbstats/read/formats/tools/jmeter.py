"""JMeter's CSV results (.jtl), whose set of columns is configurable."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rbstats.model.findings import Finding
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Measured, Run
from rbstats.model.units import MILLISECONDS, Floats
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.table.cells import Mask, Sheet
from rbstats.read.formats.table.delimited import ToolTable
from rbstats.read.formats.tools.tool_csv import ToolCsv, endpoint_tag, from_clock

_LAYOUTS = (
    ToolTable("elapsed", "responseCode", "label"),
    ToolTable("elapsed", "responseCode", "timeStamp"),
    ToolTable("elapsed", "threadName", "timeStamp"),
    ToolTable("elapsed", "success", "label", "timeStamp"),
)
_FIRST_COLUMNS = "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success"
_CELL = r'(?:"(?:[^"]|"")*+"|[^,"]*)'
_BARE_ROW = re.compile(rf"\d{{13}},\d+,(?:{_CELL},){{4}}(?:text|bin|),(?:true|false)\b")
_TRANSACTION = "Number of samples in transaction"
_NUMBERED = re.compile(r"(-\d{1,9}){1,9}\Z")


def _layout(content: Content) -> ToolTable | None:
    return next((layout for layout in _LAYOUTS if layout.recognise(content)), None)


def _recognise(content: Content) -> bool:
    return not content.is_json and bool(_BARE_ROW.match(content.first_line) or _layout(content))


def _sheet(content: Content) -> Sheet:
    """Without a header the order is the default one, whose later columns depend on the version."""
    if not _BARE_ROW.match(content.first_line):
        return (_layout(content) or _LAYOUTS[0]).sheet(content)
    rest = next(csv.reader([content.first_line]))[8:]
    names = [f"column {number}" for number in range(9, 9 + len(rest))]
    at = int(bool(rest) and not rest[0].isdecimal())  # From 3.0, failureMessage comes first.
    if len(rest) > at:
        names[at] = "bytes"
    header = ",".join([_FIRST_COLUMNS, *names])
    sheet = _LAYOUTS[0].sheet(replace(content, source=f"{header}\n{content.text}".encode()))
    return replace(sheet, positions=[line - 1 for line in sheet.positions])


def _read(content: Content) -> Iterator[Run]:
    table = _without_transactions(ToolCsv(_sheet(content), content.hints.decimal))
    table, skipped = _without_unstamped(table)
    thread = table.sheet.find("threadName")
    every = Requests(
        table.numbers("elapsed", MILLISECONDS),  # Its Latency is the time to the first byte.
        start=_starts(table) if "timeStamp" in table else None,
        status=table.statuses("responseCode", _failed(table)) if "responseCode" in table else None,
        thread=thread.codes.astype(np.int32) if thread else None,
        tags=endpoint_tag(table["label"].cells) if "label" in table else {},
        size=table.sizes("bytes"),
    )
    requests, rows = _without_sub_results(every)
    table = table.take(rows)
    blank = Run(measured=Measured(rounding=1e-3))
    if skipped:
        blank = blank.with_findings(Finding("samples-unstamped", count=skipped))
    if thread and "run" not in table and "variant" not in table:
        blank = blank.with_labels({"concurrency": str(len(thread.distinct))})
    return map(from_clock, table.runs(requests, blank, _failed(table)))


def _failed(table: ToolCsv) -> Mask | None:
    success = table.sheet.find("success")
    return success.mapped(lambda cell: cell.lower() != "true", bool) if success else None


def _without_transactions(table: ToolCsv) -> ToolCsv:
    """A Transaction Controller's rows repeat its requests, unless they are all there is."""
    if "responseMessage" in table:
        repeats = table["responseMessage"].where(lambda cell: cell.startswith(_TRANSACTION))
    elif "URL" in table:
        repeats = table["URL"].where(lambda cell: cell == "null")
    else:
        return table
    return table if repeats.all() else table.take(np.flatnonzero(~repeats))


def _without_unstamped(table: ToolCsv) -> tuple[ToolCsv, int]:
    """A sample stamped 0 never began. It is left out and counted, unless it reports a failure."""
    if "timeStamp" not in table:
        return table, 0
    unstamped = table.times("timeStamp") == 0
    if (failed := _failed(table)) is not None:
        unstamped &= ~failed
    if "responseCode" in table:
        unstamped &= table["responseCode"].mapped(lambda cell: cell[:1] in "23", bool)
    if unstamped.all():
        return table, 0
    return table.take(np.flatnonzero(~unstamped)), int(unstamped.sum())


def _starts(table: ToolCsv) -> Floats:
    """A failure that is stamped 0 counts as made when the test began."""
    times = table.times("timeStamp")
    return np.where(times == 0, times[times > 0].min(), times) if times.any() else times


def _without_sub_results(every: Requests) -> tuple[Requests, list[int]]:
    """The samples, and their rows. A sample takes the status of a sub-result that failed.

    The redirects and embedded resources of the sample `home` follow it, as `home-0` and so on.
    """
    names = every.tags["endpoint"].tolist() if every.tags else []
    if not any(map(_NUMBERED.search, set(names))):
        return every, list(range(len(every)))
    status = None if every.status is None else every.status.copy()
    rows: list[int] = []
    latest: dict[int, int] = {}  # The row of each thread's last sample.
    for row in range(len(every)):
        thread = 0 if every.thread is None else int(every.thread[row])
        if thread not in latest or not _is_part_of(every, row, latest[thread]):
            latest[thread] = row
            rows.append(row)
        elif status is not None and (status[row] >= 500 or status[row] == NO_ANSWER):
            sample = latest[thread]
            status[sample] = status[sample] if status[sample] >= 500 else status[row]
    return replace(every, status=status).take(np.array(rows)), rows


def _is_part_of(every: Requests, row: int, sample: int) -> bool:
    """A sampler of the plan may itself be named `home-0`, but it starts after `home` has ended."""
    name, own = every.tags["endpoint"][[sample, row]]
    if not (own.startswith(name) and _NUMBERED.match(own, len(name))):
        return False
    start, latency = every.start, every.latency
    return start is None or bool(start[row] + latency[row] / 2 <= start[sample] + latency[sample])


FORMAT = Format("jmeter", "JMeter CSV", _recognise, _read)
