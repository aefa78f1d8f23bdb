"""hey's CSV: one row for each request that was answered."""

from __future__ import annotations

from collections.abc import Iterator

from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Run
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.table.columns import statuses
from rbstats.read.formats.table.delimited import ToolTable
from rbstats.read.formats.table.numbers import Numbers
from rbstats.read.formats.tools.request_table import runs_of

_TABLE = ToolTable("response-time", "DNS+dialup")


def _read(content: Content) -> Iterator[Run]:
    sheet = _TABLE.sheet(content)
    numbers = Numbers(sheet, content.hints.decimal)
    status, offset = sheet.find("status-code"), sheet.find("offset")  # Old versions have neither.
    requests = Requests(
        numbers.complete(sheet.column("response-time")),
        start=numbers.complete(offset) if offset else None,
        status=statuses(sheet, status) if status else None,
    )
    blank = Run(findings=(Finding("errors-incomplete/hey"),), measured=Measured(rounding=1e-4))
    return runs_of(sheet, requests, blank)


FORMAT = Format("hey", "hey CSV", _TABLE.recognise, _read)
