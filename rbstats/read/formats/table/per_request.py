"""Tables with one row for each request."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError, RbstatsError
from rbstats.model.findings import Finding, Note
from rbstats.model.metrics import PARTS
from rbstats.model.requests import NO_ANSWER, Column, Requests
from rbstats.model.run import Run, Tally
from rbstats.model.units import COUNT, SECONDS, Floats, Unit, spelled
from rbstats.phrases import excerpt, listing, option
from rbstats.read.formats.logs.endpoints import folded
from rbstats.read.formats.pacing import keeps_a_schedule, without_pauses
from rbstats.read.formats.table.cells import Mask, Rows
from rbstats.read.formats.table.columns import statuses
from rbstats.read.formats.table.failures import read_failures, tells_an_outcome
from rbstats.read.formats.table.headings import Field
from rbstats.read.formats.table.table import Table
from rbstats.read.formats.timed import listed_requests, mean_size, refuse_rate_of_requests

_ABSENT = re.compile(r"-+|n/?a|nan|nil|null|none", re.IGNORECASE)
_MOST_GROUPS = 100  # A column of numbers with more values than this is not also a tag.


def runs(table: Table) -> list[Run]:
    timing = timing_of(table)
    if timing is None:
        raise table.no_timing("the rows are requests, but no column is named as their timing")
    _doubt_the_timing(table, timing)
    latency, unit = table.timing(timing)
    refuse_rate_of_requests(unit)
    status = _status_field(table)
    ordering = [
        table.roles[role] for role in ("thread", "start", "iteration") if role in table.roles
    ]
    used = [timing, *ordering, *([status] if status else [])]
    columns = _columns(table, used, unit)
    used += [field for field in columns if field.part]
    names = table.constant_labels(used)
    every = Requests(
        latency,
        "thread" if "thread" in table.roles else "time",
        _starts(table, latency),
        statuses(table.sheet, status.column) if status else None,
        table.labels["thread"].codes.astype(np.int32) if "thread" in table.roles else None,
        _tags(table, [f for f in table.fields if f not in used and f.label not in names], columns),
        {f.part or _column_name(f, columns): column for f, column in columns.items()},
        None if "started" in names else _clock(table),
    )
    failed, sizes, sequence = (
        _failed_rows(table, status),
        table.answer_sizes(),
        _sequence(table, every),
    )
    is_guess = not (table.hints.rows or "run" in table.roles or ordering or status)
    inferred = is_guess or not all(f.stated or f.has_usual_name for f in (timing, status) if f)
    if is_guess and "endpoint" not in table.roles:
        table.notes.append(Finding("rows-assumed/requests"))
        inferred = False
    found = []
    for rows in table.groups:
        run = table.run_at(int(rows[0]), names).read_as(
            _read_as(timing, unit, status), inferred=inferred
        )
        run = run.with_outcome(
            tally=_tally(every, failed, rows), answer_size=mean_size(sizes, rows)
        )
        found.append(_paced(run.with_measured(requests=_in_order(every, rows, sequence))))
    return found


def timing_of(table: Table) -> Field | None:
    """The likeliest of the columns named as a timing; else the only one in a unit of time."""
    if table.timings and table.timings[0].stated:
        return table.timings[0]
    timed = [f for f in table.fields if not f.role and f.is_named_as_a_time and f.is_numeric]
    others = [field for field in timed if field not in table.timings and not field.is_statistic]
    lively = [field for field in (*table.timings, *others) if _moves_as_a_timing(table, field)]
    for field in table.timings:
        if field in lively or field.is_latency or not lively:
            return field
    wholes = [field for field in lively or others if not field.part]
    return wholes[0] if len(wholes) == 1 else next(iter(table.timings), None)


def _moves_as_a_timing(table: Table, field: Field) -> bool:
    """A test's length is the same in every row, and the time since its start never falls."""
    if not field.is_numeric or not table.varies(field):
        return False
    try:
        values = table.numbers.read(field.column, field.unit)[0]
    except RbstatsError:
        return True
    return any(len(rows) < 5 or (np.diff(values[rows]) < 0).any() for rows in table.groups)


def _doubt_the_timing(table: Table, timing: Field) -> None:
    if timing.stated:
        return
    rivals = [f for f in table.timings if f is not timing and _moves_as_a_timing(table, f)]
    if not timing.is_latency and not _moves_as_a_timing(table, timing):
        rivals += [
            field
            for field in table.fields
            if field is not timing and not field.role and not field.part and field.is_numeric
            if (field.any_unit is None or field.is_in_seconds) and _moves_as_a_timing(table, field)
        ]
    if rivals:
        table.doubt(
            f"{excerpt(timing.heading)} was read as the timing, but {excerpt(rivals[0].heading)} "
            "could be",
            {"latency": timing.heading},
            {"latency": rivals[0].heading},
        )
    elif timing not in table.timings:
        finding = (
            f"{excerpt(timing.heading)} was read as the timing, but could be only a part of it"
        )
        table.doubt(finding, {"latency": timing.heading})
    if len(table.timings) > 1:
        finding = f"Of several timing columns, {excerpt(timing.heading)} was used."
        remedy = f"For another, pass {option('columns', {'latency': 'NAME'})}."
        table.notes.append(Note("timing-column", finding, remedy))


def _status_field(table: Table) -> Field | None:
    """None where `status` holds words such as ok and failed. Here 0 is no answer."""
    field = table.roles.get("status")
    is_words = field and not table.http_status and tells_an_outcome(field.column)
    return None if is_words else field


def _read_as(timing: Field, unit: Unit, status: Field | None) -> str:
    statuses = f"status from {status.heading}" if status else "no status"
    return f"a row is a request; timing from {timing.heading} ({spelled(unit)}); {statuses}"


def _columns(table: Table, used: list[Field], unit: Unit) -> dict[Field, Column]:
    """What else was measured of each request. A part with no unit has that of the timing."""
    columns = {}
    for field in table.fields:
        if field in used or field.role or not (field.part or table.varies(field)):
            continue
        cells = field.column
        if cells.values is None:
            cells = cells.rewritten(lambda cell: "" if _ABSENT.fullmatch(cell) else cell)
        if not (field in table.timings or replace(field, column=cells).is_numeric):
            continue
        try:
            values, own = table.numbers.read(cells, field.unit, signed=True)
        except RbstatsError:
            if field in table.timings:
                raise
            table.set_aside(field, "holds cells that are not numbers, and was not compared", "")
            continue
        if own is None and (field.is_named_as_a_time or PARTS.get(field.part) == SECONDS):
            own = unit
            finding = (
                f"The column {excerpt(field.heading)} has no unit, so it was given the timing's."
            )
            table.notes.append(Note("unit-assumed", finding))
        columns[field] = Column(own.convert(values), own.base) if own else Column(values, COUNT)
    return columns


def _column_name(field: Field, columns: dict[Field, Column]) -> str:
    """A column must not take the name of another metric."""
    name = field.name
    is_taken = name in ("", "latency", "time", "throughput", "sd", *PARTS) or field.is_statistic
    is_shared = sum(other.name == name for other in columns) > 1
    if not (is_taken or is_shared):
        return name
    return field.heading if field.heading != name else f"{name}_column"


def _tags(
    table: Table, fields: list[Field], columns: dict[Field, Column]
) -> dict[str, NDArray[np.object_]]:
    """What varies within a run, and could group its requests."""
    tags = {}
    for field in fields:
        is_measured = field in columns or field.role in ("size", "started")
        is_few = field.unit is None and len(field.column.sample) <= _MOST_GROUPS
        if field.label != "started" and (is_few or not is_measured):
            tags[field.label] = table.labels[field.label].mapped(str, object)
        if field.role == "endpoint" and field.label != "endpoint":
            name = str if field.stated else _endpoint
            tags["endpoint"] = field.column.mapped(name, object)
    return tags


def _endpoint(url: str) -> str:
    path = re.sub(r"^\w+://[^/]*", "", url) or "/"
    return folded(path) if path.startswith("/") else url


def _clock(table: Table) -> Floats | None:
    return None if table.started is None or np.isnan(table.started).any() else table.started


def _sequence(table: Table, every: Requests) -> Floats | None:
    """What puts the requests in order, short of their starts."""
    field = table.roles.get("iteration")
    if field and (field.has_usual_name or field.is_numeric):
        return table.numbers.read(field.column)[0]
    return every.clock


def _starts(table: Table, latency: Floats) -> Floats | None:
    if (field := table.roles.get("start")) is None:
        return None
    values, unit = latency, None
    if field.is_numeric:
        values, unit = table.numbers.read(field.column, field.unit, signed=True)
    if unit is None or unit.base != SECONDS:
        # Guessing would put the throughput out by a factor of a thousand.
        finding = f"The column {excerpt(field.heading)} has no unit, and was not used."
        table.notes.append(Note("start-unused", finding, "Name it start_s or start_ms."))
        return None
    if (gaps := np.isnan(values)).any():
        for rows in table.groups:  # A run may have no starts at all.
            if not gaps[rows].all() and len(missing := rows[gaps[rows] & ~np.isnan(latency[rows])]):
                place = table.sheet.place(int(missing[0]), field.column)
                raise InputError(
                    f"{place}: the start is missing. Fill it in, or remove the column."
                )
    return values if unit == Unit(SECONDS) else unit.convert(values)


def _in_order(every: Requests, rows: Rows, sequence: Floats | None) -> Requests:
    """A run's requests. A row with an empty timing is skipped."""
    rows = rows[~np.isnan(every.latency[rows])]
    if sequence is not None:
        rows = rows[np.argsort(sequence[rows], kind="stable")]
    if every.start is not None and not np.isnan(start := every.start[rows]).any():
        return replace(every, order="time").take(rows[np.argsort(start, kind="stable")])
    requests = replace(every, start=None).take(rows)
    if requests.thread is None and sequence is None:
        return replace(requests, order=listed_requests(requests.latency).order)
    return requests


def _failed_rows(table: Table, status: Field | None) -> Mask | None:
    """The rows that a column other than the status marks as failed."""
    found = read_failures(table, status)
    marks = [each > 0 for each in (found.ended_badly, found.count, found.share) if each is not None]
    return np.logical_or.reduce(marks) if marks else None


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


def _paced(run: Run) -> Run:
    run = without_pauses(run)
    is_paced = run.requests is not None and keeps_a_schedule(run.requests)
    return run.with_measured(fixed_rate=True) if is_paced else run


def note_what_only_runs_have(table: Table) -> None:
    """Say so if a run's requests differ in something that a run has only one of."""
    odd = [
        field.heading
        for field in table.fields
        if (field.name in ("throughput", "startup", "rss") or field.is_statistic)
        and table.varies(field)
    ]
    if odd:
        finding = f"Each row was read as a request, though {listing(odd)} varies within a run."
        table.notes.append(
            Note("rows-assumed", finding, f"If each is a run, pass {option('rows', 'runs')}.")
        )
