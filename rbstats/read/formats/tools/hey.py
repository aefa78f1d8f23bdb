"""hey's ``-o csv``: a row for each request."""

from __future__ import annotations

from collections.abc import Iterator

from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Run
from rbstats.read.formats.tools.tool_csv import ToolCsv, csv_format


def _read(table: ToolCsv) -> Iterator[Run]:
    """Only the requests that were answered. Old versions have no offsets and no statuses."""
    requests = Requests(
        table.numbers("response-time"),
        start=table.numbers("offset") if "offset" in table else None,
        status=table.statuses("status-code") if "status-code" in table else None,
    )
    blank = Run(findings=(Finding("errors-incomplete/hey"),), measured=Measured(rounding=1e-4))
    return table.runs(requests, blank)


FORMAT = csv_format("hey", "hey CSV", ["response-time", "DNS+dialup"], _read)
