"""Tables with one row for each run."""

from __future__ import annotations

import re

import numpy as np

from rbstats.formats.table.columns import statuses
from rbstats.formats.table.headings import Field
from rbstats.formats.table.table import Table
from rbstats.model.metrics import percentile_level
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Reading, Run, Tally
from rbstats.model.units import Floats


def runs(table: Table) -> list[Run]:
    metrics = _metrics(table)
    if not metrics:
        raise table.no_timing("no column holds numbers")
    # Here `status` may be an HTTP status, or it may say how the process ended.
    is_http = any(re.match(r"[2-5]\d\d\b", cell) for cell in table.labels.get("status", ()))
    status = statuses(table.sheet, table.roles["status"].column) if is_http else None
    outcome = "exit_code" if is_http or "exit_code" in table.roles else "status"
    names, found = list(table.labels), []
    for row in range(len(table.sheet)):
        recorded = {
            name: Reading(float(values[row]), unit)
            for name, (values, unit) in metrics.items()
            if not np.isnan(values[row])
        }
        run = table.run_at(row, names, outcome=outcome).with_measured(recorded=recorded)
        found.append(run if status is None else _answered(run, int(status[row])))
    return found


def _metrics(table: Table) -> dict[str, tuple[Floats, str]]:
    metrics: dict[str, tuple[Floats, str]] = {}
    for field in table.fields:
        if field in table.timings or _is_unitless_timing(field):
            values, unit = table.timing(field)
        elif not field.role and field.is_numeric:
            values, unit = table.quantity(field)
        else:
            continue
        name = field.name
        if [field] == table.timings or field.name == "time":
            name = "throughput" if unit.is_rate else "time"
        metrics[field.column.heading if name in metrics else name] = values, unit.base
    return metrics


def _is_unitless_timing(field: Field) -> bool:
    named = field.name in ("mean", "sd", "startup") or percentile_level(field.name) is not None
    return named and field.unit is None and field.is_numeric


def _answered(run: Run, status: int) -> Run:
    if set(run.measured.recorded) == {"time"}:
        latency = np.array([run.measured.recorded["time"].value])
        return run.with_measured(requests=Requests(latency, status=np.array([status], np.int16)))
    if status >= 500 or status == NO_ANSWER:
        return run.with_outcome(
            tally=Tally(1, transport=int(not status), http_5xx=int(status >= 500))
        )
    return run.with_outcome(
        succeeded=status < 400, failure="" if status < 400 else f"status {status}"
    )
