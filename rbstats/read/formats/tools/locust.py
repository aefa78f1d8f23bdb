"""The file of ``locust.contrib.csv_request_logger``: a row for each request."""

from __future__ import annotations

from collections.abc import Iterator

from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Run
from rbstats.model.units import MILLISECONDS
from rbstats.read.formats.tools.tool_csv import ToolCsv, csv_format, endpoint_tag, from_clock


def _read(table: ToolCsv) -> Iterator[Run]:
    raised = table["exception"].mapped(bool, bool)
    names = zip(table["request_type"].cells, table["name"].cells, strict=True)
    requests = Requests(
        table.numbers("response_time_ms", MILLISECONDS),
        start=table.times("timestamp"),
        status=table.statuses("status_code", raised),
        size=table.sizes("response_length"),
        tags=endpoint_tag([name if verb == "GET" else f"{verb} {name}" for verb, name in names]),
    )
    return map(from_clock, table.runs(requests, Run(measured=Measured(rounding=1e-5)), raised))


_HEADINGS = ["timestamp", "request_type", "name", "response_time_ms"]
FORMAT = csv_format("locust", "locust's request CSV", _HEADINGS, _read)
