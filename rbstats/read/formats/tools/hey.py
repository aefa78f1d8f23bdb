"""hey's CSV: one row for each request that was answered."""

from __future__ import annotations

from collections.abc import Iterator

from rbstats.model.findings import Note
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Run
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.table.columns import statuses
from rbstats.read.formats.table.delimited import ToolTable
from rbstats.read.formats.table.numbers import Numbers
from rbstats.read.formats.tools.request_table import runs_of

_TABLE = ToolTable("response-time", "DNS+dialup")
_LEFT_OUT = Note(
    "errors-incomplete",
    "hey leaves out the requests that got no answer, without a trace.",
    "Check that each run has as many requests as you asked for.",
)


def _read(content: Content) -> Iterator[Run]:
    sheet = _TABLE.sheet(content)
    numbers = Numbers(sheet, content.hints.decimal)
    status, offset = sheet.find("status-code"), sheet.find("offset")  # Old versions have neither.
    requests = Requests(
        numbers.complete(sheet.column("response-time")),
        start=numbers.complete(offset) if offset else None,
        status=statuses(sheet, status) if status else None,
    )
    return runs_of(sheet, requests, Run(findings=(_LEFT_OUT,), measured=Measured(rounding=1e-4)))


FORMAT = Format("hey", "hey CSV", _TABLE.recognise, _read)
