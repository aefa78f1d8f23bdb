"""locust's per-request CSV, from ``locust.contrib.csv_request_logger``."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rbstats.formats.content import Content, Format
from rbstats.formats.table.cells import Column
from rbstats.formats.table.columns import statuses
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
from rbstats.model.run import Measured, Run
from rbstats.model.units import MILLISECONDS

_TABLE = ToolTable("timestamp", "request_type", "name", "response_time_ms")


def _read(content: Content) -> Iterator[Run]:
    sheet = _TABLE.sheet(content)
    code, raised = sheet.column("status_code"), list(map(bool, sheet.column("exception").cells))
    # A client other than HTTP has no code, and fails only by an exception.
    codes = [cell or ("0" if bad else "200") for cell, bad in zip(code.cells, raised, strict=True)]
    status = statuses(sheet, Column(code.heading, codes))
    names = zip(sheet.column("request_type").cells, sheet.column("name").cells, strict=True)
    requests = Requests(
        Numbers(sheet, content.hints.decimal).complete(
            sheet.column("response_time_ms"), MILLISECONDS
        ),
        start=clock_times(sheet, sheet.column("timestamp")),
        status=status,
        tags=endpoint_tag([name if verb == "GET" else f"{verb} {name}" for verb, name in names]),
    )
    doubted = int((np.array(raised, bool) & (status > 0) & (status < 400)).sum())
    blank = Run(notes=failed_checks(doubted, "locust"), measured=Measured(rounding=1e-5))
    return map(from_clock, runs_of(sheet, requests, blank))


FORMAT = Format("locust", "locust's request CSV", _TABLE.recognise, _read)
