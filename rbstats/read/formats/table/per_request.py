"""Tables with one row for each request."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.metrics import PARTS, TIMING_NAMES
from rbstats.model.requests import NO_ANSWER, Column, Requests
from rbstats.model.run import Measured, Outcome, Run, Tally
from rbstats.model.units import SECONDS, Floats, Unit, spelled
from rbstats.read.formats.logs.endpoints import folded
from rbstats.read.formats.pacing import keeps_a_schedule, without_pauses
from rbstats.read.formats.table.cells import Mask, Rows
from rbstats.read.formats.table.columns import is_a_flag, statuses
from rbstats.read.formats.table.failures import Failures
from rbstats.read.formats.table.headings import MEASURED, Field
from rbstats.read.formats.table.numbers import holds_numbers
from rbstats.read.formats.table.table import Table
from rbstats.read.formats.timed import listed_requests, mean_size, refuse_rate_of_requests

_METRICS = ("", "latency", "time", "throughput", "sd")
_MOST_GROUPS = 100  # A column of numbers with more values than this is not also a tag.


def runs(table: Table) -> list[Run]:
    if (timing := timing_of(table)) is None:
        raise InputError(table.no_timing())
    if not timing.stated:
        _doubt_the_timing(table, timing)
    latency, unit = table.measure(timing, decides=True)
    refuse_rate_of_requests(unit)
    # Where `status` holds words such as ok and failed, it is no HTTP status. Else 0 is no answer.
    status = table.roles.get("status")
    if status and not table.http_status and is_a_flag(status.column):
        status = status if set(status.column.sample) <= {"0"} else None
    ordering = table.having("thread", "start", "iteration")
    used = [timing, *ordering, *table.having(*PARTS), *filter(None, [status])]
    others = [field for field in table.having(*MEASURED) if field is not timing]
    measured = [field for field in others if field.role in PARTS or table.varies(field.label)]
    names = table.constant_labels(used)
    every = Requests(
        latency,
        order="thread" if "thread" in table.roles else "time",
        start=_starts(table, latency),
        status=statuses(table.sheet, status.column) if status else None,
        thread=table.labels["thread"].codes.astype(np.int32) if "thread" in table.roles else None,
        tags=_tags(table, [f for f in table.fields if f not in used and f.label not in names]),
        columns=_columns(table, measured, unit),
        clock=None if "started" in names or _has_gaps(table.clock) else table.clock,
        size=table.read(table.roles["size"]) if "size" in table.roles else None,
    )
    failed, iteration = Failures(table, status).of_requests(), table.roles.get("iteration")
    is_numbered = iteration is not None and holds_numbers(iteration.column)
    sequence = table.read(iteration) if iteration and is_numbered else every.clock
    told = f"status from {status.heading}" if status else "no status"
    how = f"a row is a request; timing from {timing.heading} ({spelled(unit)}); {told}"
    if not (table.hints.rows or ordering or table.having("run", "status", "endpoint")):
        table.note(Finding("rows-assumed/requests"))
    elif not all(f.stated or f.name in (*TIMING_NAMES, "status") for f in (timing, status) if f):
        table.note(Finding("read-as", how=how))
    found = []
    for rows in table.groups:
        labels = {name: table.labels[name][rows[0]] for name in names}
        run = Run(
            id=labels.get("run", ""),
            labels=labels,
            measured=Measured(requests=_in_order(every, rows, sequence)),
            outcome=Outcome(
                tally=_tally(every, failed, rows),
                answer_size=mean_size(every.size, rows),
                checksum=labels.get("checksum") or None,
                workload=labels.get("benchmark", ""),
            ),
            origin=table.origin(labels, rows[0], how),
            findings=tuple(table.findings),
        )
        run = without_pauses(run)
        is_paced = run.requests is not None and keeps_a_schedule(run.requests)
        found.append(run.with_measured(fixed_rate=is_paced))
    return found


def timing_of(table: Table) -> Field | None:
    """The likeliest of the columns named as a timing; else the only one in a unit of time."""
    others = table.having("other_time")
    choices = [*table.timings, *(others if len(others) == 1 else [])]
    sure = (f for f in choices if f.stated or f.role == "latency" or _moves(table, f))
    return next(sure, next(iter(choices), None))


def _moves(table: Table, field: Field) -> bool:
    """A test's length is the same in every row, and the time since its start never falls."""
    values = table.read(field)
    falls = any(len(rows) < 5 or (np.diff(values[rows]) < 0).any() for rows in table.groups)
    return falls and table.varies(field.label)


def _doubt_the_timing(table: Table, timing: Field) -> None:
    if rivals := [field for field in table.timings if field is not timing]:
        table.note(Finding("timing-column", column=timing.heading, other=rivals[0].typed))
    if timing.role != "latency" and not _moves(table, timing):
        rivals += table.having("other_time") + [f for f in table.having("number") if not f.unit]
    if rival := next((field for field in rivals if _moves(table, field)), None):
        table.note(Finding("reading-ambiguous/timing", column=timing.typed, other=rival.typed))
    elif timing not in table.timings:
        table.note(Finding("reading-ambiguous/part", column=timing.typed))


def _columns(table: Table, fields: list[Field], like: Unit) -> dict[str, Column]:
    """What else was measured of each request. None may take the name of another metric."""
    columns: dict[str, Column] = {}
    for field in fields:
        name = field.role if field.role in PARTS else field.name
        if field.role == "statistic" or name in (*_METRICS, *columns):
            name = field.heading if field.heading != name else f"{name}_column"
        values, unit = table.measure(field, like=like)
        columns[name] = Column(values, unit.base)
    return columns


def _tags(table: Table, fields: list[Field]) -> dict[str, NDArray[np.object_]]:
    """What varies within a run, and could group its requests."""
    tags = {}
    for field in fields:
        is_few = field.unit is None and len(field.column.sample) <= _MOST_GROUPS
        if field.label != "started" and (is_few or field.role not in (*MEASURED, "size", "clock")):
            tags[field.label] = table.labels[field.label].mapped(str, object)
        if field.role == "endpoint" and field.label != "endpoint":
            tags["endpoint"] = field.column.mapped(str if field.stated else _endpoint, object)
    return tags


def _endpoint(url: str) -> str:
    return folded(url) if url.startswith("/") or "://" in url[:12] else url


def _has_gaps(values: Floats | None) -> bool:
    return values is not None and bool(np.isnan(values).any())


def _starts(table: Table, latency: Floats) -> Floats | None:
    if (field := table.roles.get("start")) is None:
        return None
    if field.unit is None or field.unit.base != SECONDS:
        # Guessing would put the throughput out by a factor of a thousand.
        table.note(Finding("start-unused", column=field.heading))
        return None
    starts = table.read(field)
    for rows in table.groups if _has_gaps(starts) else ():
        gaps = np.isnan(starts[rows])  # A run may have no starts at all.
        if not gaps.all() and len(missing := rows[gaps & ~np.isnan(latency[rows])]):
            place = table.sheet.place(int(missing[0]), field.column)
            raise InputError(f"{place}: the start is missing. Fill it in, or remove the column.")
    return starts


def _in_order(every: Requests, rows: Rows, sequence: Floats | None) -> Requests:
    """A run's requests. A row with an empty timing is skipped."""
    rows = rows[~np.isnan(every.latency[rows])]
    if sequence is not None:
        rows = rows[np.argsort(sequence[rows], kind="stable")]
    if every.start is not None and not _has_gaps(start := every.start[rows]):
        return replace(every, order="time").take(rows[np.argsort(start, kind="stable")])
    requests = replace(every, start=None).take(rows)
    if requests.thread is None and sequence is None:
        return replace(requests, order=listed_requests(requests.latency).order)
    return requests


def _tally(every: Requests, failed: Mask | None, rows: Rows) -> Tally | None:
    """The failures that the listed statuses do not show, those of rows with no timing included."""
    if every.status is None:
        return None if failed is None else Tally(len(rows), possible_5xx=int(failed[rows].sum()))
    status = every.status[rows]
    untimed = status[np.isnan(every.latency[rows])]
    server, transport = int((untimed >= 500).sum()), int((untimed == NO_ANSWER).sum())
    checks = 0 if failed is None else int((failed[rows] & (status > 0) & (status < 400)).sum())
    tally = Tally(server + transport, transport=transport, http_5xx=server, failed_checks=checks)
    return tally if tally.failed else None
