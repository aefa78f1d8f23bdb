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
from rbstats.read.formats.table.cells import Column, Mask, Sheet
from rbstats.read.formats.table.columns import statuses
from rbstats.read.formats.table.delimited import ToolTable
from rbstats.read.formats.table.numbers import Numbers
from rbstats.read.formats.tools.request_table import (
    answer_sizes,
    clock_times,
    endpoint_tag,
    from_clock,
    runs_of,
)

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
    return bool(_BARE_ROW.match(content.first_line) or _layout(content))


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
    sheet = _without_unstamped(_without_transactions(_sheet(content)))
    elapsed = sheet.column("elapsed")  # The column named Latency is the time to the first byte.
    stamp, code, thread, label, success = map(
        sheet.find, ("timeStamp", "responseCode", "threadName", "label", "success")
    )
    every = Requests(
        Numbers(sheet, content.hints.decimal).complete(elapsed, MILLISECONDS),
        start=_starts(sheet, stamp) if stamp else None,
        status=statuses(sheet, _http_codes(code, success)) if code else None,
        thread=thread.codes.astype(np.int32) if thread else None,
        tags=endpoint_tag(label.cells) if label else {},
        size=answer_sizes(sheet, "bytes", content.hints.decimal),
    )
    requests, rows = _without_sub_results(every)
    if len(rows) < len(sheet):
        sheet = sheet.take(rows)
    failed = None if success is None else _failed(sheet.column("success"))
    is_one_run = not (sheet.find("run") or sheet.find("variant"))
    labels = {"concurrency": str(len(thread.distinct))} if thread and is_one_run else {}
    blank = Run(labels=labels, measured=Measured(rounding=1e-3))
    return map(from_clock, runs_of(sheet, requests, blank, failed=failed))


def _failed(success: Column) -> Mask:
    return success.mapped(lambda cell: cell.lower() != "true", bool)


def _without_unstamped(sheet: Sheet) -> Sheet:
    """A sample stamped 0 never began. It is left out, unless it reports a failure."""
    stamp, success, code = map(sheet.find, ("timeStamp", "success", "responseCode"))
    if stamp is None:
        return sheet
    unstamped = clock_times(sheet, stamp) == 0
    if success is not None:
        unstamped &= ~_failed(success)
    if code is not None:
        unstamped &= code.mapped(lambda cell: cell[:1] in "23", bool)
    if not unstamped.any() or unstamped.all():
        return sheet
    skipped = Finding("samples-unstamped", count=int(unstamped.sum()))
    return replace(sheet.take(np.flatnonzero(~unstamped)), notes=[*sheet.notes, skipped])


def _starts(sheet: Sheet, stamp: Column) -> Floats:
    """A failure that is stamped 0 counts as made when the test began."""
    times = clock_times(sheet, stamp)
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


def _http_codes(code: Column, success: Column | None) -> Column:
    """Samplers other than HTTP write words, or nothing; `success` then says how they ended."""
    if success is None:
        return code
    cells = [
        cell if cell[:3].isdigit() and len(cell) < 6 else "200" if ok.lower() == "true" else "0"
        for cell, ok in zip(code.cells, success.cells, strict=True)
    ]
    return Column(code.heading, cells)


def _without_transactions(sheet: Sheet) -> Sheet:
    """A Transaction Controller's rows repeat its requests, unless they are all there is."""
    if message := sheet.find("responseMessage"):
        rows = [row for row, cell in enumerate(message.cells) if not cell.startswith(_TRANSACTION)]
    elif url := sheet.find("URL"):
        rows = [row for row, cell in enumerate(url.cells) if cell != "null"]
    else:
        return sheet
    return sheet.take(rows) if 0 < len(rows) < len(sheet) else sheet


FORMAT = Format("jmeter", "JMeter CSV", _recognise, _read)
