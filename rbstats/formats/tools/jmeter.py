"""JMeter's CSV results (.jtl), whose set of columns is configurable."""

from __future__ import annotations

from collections.abc import Iterator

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
from rbstats.model.requests import Requests
from rbstats.model.run import Run, Tally
from rbstats.model.units import MILLISECONDS

_LAYOUTS = (
    ToolTable("elapsed", "responseCode", "label"),
    ToolTable("elapsed", "responseCode", "timeStamp"),
    ToolTable("elapsed", "threadName", "timeStamp"),
    ToolTable("elapsed", "success", "label", "timeStamp"),
)
_TRANSACTION = "Number of samples in transaction"


def _layout(content: Content) -> ToolTable | None:
    return next((layout for layout in _LAYOUTS if layout.recognise(content)), None)


def _read(content: Content) -> Iterator[Run]:
    sheet = _without_transactions((_layout(content) or _LAYOUTS[0]).sheet(content))
    stamp, code, thread, label, success = map(
        sheet.find, ("timeStamp", "responseCode", "threadName", "label", "success")
    )
    failed = np.array([cell.lower() != "true" for cell in success.cells] if success else [], bool)
    status, blank = None, Run(rounding=1e-3)
    if code:
        status = statuses(sheet, _http_codes(code, success))
        doubted = int((failed & (status > 0) & (status < 400)).sum()) if success else 0
        blank = Run(rounding=1e-3, notes=failed_checks(doubted, "JMeter"))
    elif success:
        blank = Run(rounding=1e-3, tally=Tally(len(sheet), possible_5xx=int(failed.sum())))
    requests = Requests(
        # The column named Latency is the time to the first byte.
        Numbers(sheet, content.hints.decimal).complete(sheet.column("elapsed"), MILLISECONDS),
        start=clock_times(sheet, stamp) if stamp else None,
        status=status,
        thread=numbered(thread.cells) if thread else None,
        tags=endpoint_tag(label.cells) if label else {},
    )
    return map(from_clock, runs_of(sheet, requests, blank))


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
