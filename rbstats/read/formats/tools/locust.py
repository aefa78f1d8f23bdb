"""locust's per-request CSV, from ``locust.contrib.csv_request_logger``."""

from __future__ import annotations

from collections.abc import Iterator

from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Run
from rbstats.model.units import MILLISECONDS
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.table.cells import Column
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

_TABLE = ToolTable("timestamp", "request_type", "name", "response_time_ms")


def _read(content: Content) -> Iterator[Run]:
    sheet = _TABLE.sheet(content)
    code, raised = sheet.column("status_code"), sheet.column("exception").mapped(bool, bool)
    # A client other than HTTP has no code, or 0, and fails only by an exception.
    codes = [
        cell if cell.strip("0.") else "0" if bad else "200"
        for cell, bad in zip(code.cells, raised.tolist(), strict=True)
    ]
    status = statuses(sheet, Column(code.heading, codes))
    names = zip(sheet.column("request_type").cells, sheet.column("name").cells, strict=True)
    requests = Requests(
        Numbers(sheet, content.hints.decimal).complete(
            sheet.column("response_time_ms"), MILLISECONDS
        ),
        start=clock_times(sheet, sheet.column("timestamp")),
        status=status,
        size=answer_sizes(sheet, "response_length", content.hints.decimal),
        tags=endpoint_tag([name if verb == "GET" else f"{verb} {name}" for verb, name in names]),
    )
    blank = Run(measured=Measured(rounding=1e-5))
    return map(from_clock, runs_of(sheet, requests, blank, failed=raised))


FORMAT = Format("locust", "locust's request CSV", _TABLE.recognise, _read)
