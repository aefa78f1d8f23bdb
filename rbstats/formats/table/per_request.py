"""Tables with one row for each request."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rbstats.errors import InputError
from rbstats.formats.table.columns import numbered, statuses
from rbstats.formats.table.table import Table
from rbstats.formats.timed import listed_requests, refuse_rate_of_requests
from rbstats.model.notes import Note
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Run, Tally
from rbstats.model.units import SECONDS, Floats
from rbstats.phrases import excerpt, listing

_REQUEST_ROLES = ("status", "thread", "start", "iteration")


def runs(table: Table) -> list[Run]:
    if not table.timings:
        raise table.no_timing("the rows are requests, but no column is their timing")
    timing = table.timings[0]
    if len(table.timings) > 1:
        finding = f"Of several timing columns, {excerpt(timing.column.heading)} was used."
        table.notes.append(Note("timing-column", finding, "For another, remove this one."))
    latency, unit = table.timing(timing)
    refuse_rate_of_requests(unit)
    used = [timing, *(table.roles[role] for role in _REQUEST_ROLES if role in table.roles)]
    names = table.constant_labels(used)
    tags = {
        field.label: np.array(table.labels[field.label], dtype=object)
        for field in table.fields
        if field not in used and field.label not in (*names, "started") and not field.unit
    }
    if odd := [
        f.column.heading
        for f in table.fields
        if f.is_per_run and f.label not in names and not table.hints.rows
    ]:
        finding = f"Each row was read as a request, though {listing(odd)} varies within a run."
        table.notes.append(Note("rows-assumed", finding, "If each is a run, pass --rows runs."))
    status, thread = table.roles.get("status"), table.roles.get("thread")
    every = Requests(
        latency,
        "thread" if thread else "time",
        _starts(table, latency),
        statuses(table.sheet, status.column) if status else None,
        numbered(table.labels["thread"]) if thread else None,
        tags,
    )
    sequence = _sequence(table, names)
    guessed = not table.hints.rows and "run" not in table.roles and used == [timing]
    found = []
    for rows in table.groups:
        ordered = rows if sequence is None else rows[np.argsort(sequence[rows], kind="stable")]
        requests = every.take(ordered)
        if requests.start is not None:
            requests = requests.by_start()
        elif thread is None and sequence is None:
            requests = replace(requests, order=listed_requests(requests.latency).order)
        run = _with_requests(table.run_at(int(rows[0]), names), requests)
        found.append(run.with_origin(rows_guessed="requests") if guessed else run)
    return found


def _sequence(table: Table, constant: list[str]) -> Floats | None:
    """What puts the requests in order, short of their starts."""
    if field := table.roles.get("iteration"):
        return table.numbers.read(field.column)[0]
    if "started" in table.roles and "started" not in constant and None not in table.started:
        return np.array(table.started, dtype=np.float64)
    return None


def _starts(table: Table, latency: Floats) -> Floats | None:
    if (field := table.roles.get("start")) is None:
        return None
    values, unit = latency, None
    if field.is_numeric:
        values, unit = table.numbers.read(field.column, field.unit, signed=True)
    if unit is None or unit.base != SECONDS:
        # Guessing would put the throughput out by a factor of a thousand.
        finding = f"The column {excerpt(field.column.heading)} has no unit, and was not used."
        table.notes.append(Note("start-unused", finding, "Name it start_s or start_ms."))
        return None
    if len(missing := np.flatnonzero(np.isnan(values) & ~np.isnan(latency))):
        place = table.sheet.place(int(missing[0]), field.column)
        raise InputError(f"{place}: the start is missing. Fill it in, or remove the column.")
    return unit.convert(values)


def _with_requests(run: Run, requests: Requests) -> Run:
    """A row with an empty timing is skipped, but a failure that it reports still counts."""
    untimed = np.isnan(requests.latency)
    if not untimed.any():
        return run.with_measured(requests=requests)
    tally = None
    if requests.status is not None:
        status = requests.status[untimed]
        server, transport = int((status >= 500).sum()), int((status == NO_ANSWER).sum())
        if server or transport:
            tally = Tally(server + transport, transport=transport, http_5xx=server)
    return run.with_measured(requests=requests.take(~untimed)).with_outcome(tally=tally)
