"""JMeter's CSV results (.jtl), whose set of columns is configurable."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rbstats.formats.content import Content, Format
from rbstats.formats.table.cells import Column, Sheet
from rbstats.formats.table.columns import numbered, statuses
from rbstats.formats.table.delimited import ToolTable
from rbstats.formats.table.numbers import Numbers
from rbstats.formats.tools.request_table import (
    clock_times,
    endpoint_tag,
    failed_checks,
    from_clock,
    runs_of,
)
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Measured, Run, Tally
from rbstats.model.units import MILLISECONDS

_LAYOUTS = (
    ToolTable("elapsed", "responseCode", "label"),
    ToolTable("elapsed", "responseCode", "timeStamp"),
    ToolTable("elapsed", "threadName", "timeStamp"),
    ToolTable("elapsed", "success", "label", "timeStamp"),
)
_TRANSACTION = "Number of samples in transaction"
_NUMBERED = re.compile(r"(-\d{1,9}){1,9}\Z")


def _layout(content: Content) -> ToolTable | None:
    return next((layout for layout in _LAYOUTS if layout.recognise(content)), None)


def _read(content: Content) -> Iterator[Run]:
    sheet = _without_transactions((_layout(content) or _LAYOUTS[0]).sheet(content))
    elapsed = sheet.column("elapsed")  # The column named Latency is the time to the first byte.
    stamp, code, thread, label, success = map(
        sheet.find, ("timeStamp", "responseCode", "threadName", "label", "success")
    )
    every = Requests(
        Numbers(sheet, content.hints.decimal).complete(elapsed, MILLISECONDS),
        start=clock_times(sheet, stamp) if stamp else None,
        status=statuses(sheet, _http_codes(code, success)) if code else None,
        thread=numbered(thread.cells) if thread else None,
        tags=endpoint_tag(label.cells) if label else {},
    )
    requests, rows = _without_sub_results(every)
    if len(rows) < len(sheet):
        sheet = sheet.take(rows)
    return map(from_clock, runs_of(sheet, requests, _blank_run(sheet, requests)))


def _blank_run(sheet: Sheet, requests: Requests) -> Run:
    """What the `success` column adds to the statuses, or says in their place."""
    run = Run(measured=Measured(rounding=1e-3))
    if (success := sheet.find("success")) is None:
        return run
    failed = np.array([cell.lower() != "true" for cell in success.cells], bool)
    if (status := requests.status) is None:
        return run.with_outcome(tally=Tally(len(sheet), possible_5xx=int(failed.sum())))
    doubted = int((failed & (status > 0) & (status < 400)).sum())
    return replace(run, notes=failed_checks(doubted, "JMeter"))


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


FORMAT = Format("jmeter", "JMeter CSV", lambda content: _layout(content) is not None, _read)
