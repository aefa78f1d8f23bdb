"""Tables that sample a process's RSS against a clock."""

from __future__ import annotations

import numpy as np

from rbstats.formats.table.dates import column_dates
from rbstats.formats.table.headings import Field
from rbstats.formats.table.table import Table
from rbstats.model.run import MemoryTrace, Reading, Run
from rbstats.model.units import BYTES, Floats

_CLOCK_NAMES = ("t", "time", "elapsed", "uptime", "seconds", "start", "started")


def find_clock(table: Table) -> tuple[Field, Floats] | None:
    """The column that never falls within a run, and its seconds, if the table samples RSS."""
    if "status" in table.roles or not any(field.name == "rss" for field in table.fields):
        return None
    if any(field.name not in _CLOCK_NAMES for field in table.timings):
        return None
    for field in table.fields:
        if (field.role or field.name) in _CLOCK_NAMES:
            before = list(table.notes)
            seconds = _seconds(table, field)
            if seconds is not None and all((np.diff(seconds[r]) >= 0).all() for r in table.groups):
                return field, seconds
            table.notes[:] = before
    return None


def _seconds(table: Table, field: Field) -> Floats | None:
    if field.role == "started":
        return table.started
    if field.is_numeric:
        return table.timing(field)[0]
    try:
        return column_dates(field.column)
    except ValueError:
        return None


def runs(table: Table, clock: Field, seconds: Floats) -> list[Run]:
    field = next(field for field in table.fields if field.name == "rss")
    rss, _ = table.quantity(field)
    table.count_empty(field, rss)
    names, found = table.constant_labels([field, clock]), []
    for rows in table.groups:
        run, known = table.run_at(int(rows[0]), names), rows[~np.isnan(rss[rows] + seconds[rows])]
        if len(known):
            trace = MemoryTrace(seconds[known] - seconds[known[0]], rss[known])
            run = run.with_measured(
                memory=trace, recorded={"rss": Reading(float(rss[known[-1]]), BYTES)}
            )
        found.append(run)
    return found
