"""Tables that sample the RSS or the ``GC.stat`` of one or more processes against a clock."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rbstats.model.run import GcTrace, MemoryTrace, Reading, Run
from rbstats.model.units import BYTES, Floats
from rbstats.phrases import listing
from rbstats.read.formats import gc_stat
from rbstats.read.formats.table.cells import Rows
from rbstats.read.formats.table.dates import column_dates
from rbstats.read.formats.table.headings import Field
from rbstats.read.formats.table.table import Table

_CLOCK_NAMES = ("t", "time", "elapsed", "uptime", "seconds", "start", "started")
_PROCESS_WORDS = {
    "pid",
    "worker",
    "process",
    "proc",
    "dyno",
    "pod",
    "container",
    "instance",
    "host",
}


def find_clock(table: Table) -> tuple[Field, Floats] | None:
    """The column that never falls within a process, and its seconds, if the table has samples."""
    if "status" in table.roles or not (_rss(table) or _counters(table)):
        return None
    if any(field.name not in _CLOCK_NAMES for field in table.timings):
        return None
    processes = table.grouped([*table.keys, *(each.label for each in _process_fields(table))])
    # The `time` of a whole GC.stat is what collecting has taken, and no clock.
    is_gc_stat = "major_gc_count" in _counters(table)
    for field in table.fields:
        is_gc_time = is_gc_stat and field.heading == "time" and field.is_numeric
        if (field.role or field.name) in _CLOCK_NAMES and not is_gc_time:
            before = list(table.notes)
            seconds = _seconds(table, field)
            if seconds is not None and all(_in_order(seconds[rows], field) for rows in processes):
                return field, seconds
            table.notes[:] = before
    return None


def _in_order(seconds: Floats, clock: Field) -> bool:
    """Dashboards often export the newest date first."""
    steps = np.diff(seconds)
    return bool((steps >= 0).all() or (clock.role == "started" and (steps <= 0).all()))


def _seconds(table: Table, field: Field) -> Floats | None:
    if field.role == "started":
        return table.started
    if field.is_numeric:
        return table.timing(field)[0]
    try:
        return column_dates(field.column)
    except ValueError:
        return None


def _rss(table: Table) -> Field | None:
    return next((field for field in table.fields if field.name == "rss"), None)


def _counters(table: Table) -> dict[str, Field]:
    found = {f.heading.strip().lower(): f for f in table.fields if f.is_numeric}
    is_gc_stat = gc_stat.NEEDED[0] in found
    return {name: found[name] for name in gc_stat.OVER_TIME if is_gc_stat and name in found}


def _process_fields(table: Table) -> list[Field]:
    """The columns that say whose a sample is. One with a new value in most rows does not."""
    return [
        field
        for field in table.fields
        if field.words & _PROCESS_WORDS
        and field.unit is None
        and not field.words & {"count", "rss"}
        and table.varies(field)
        and len(table.labels[field.label].distinct) <= len(table.sheet) / 2
    ]


def runs(table: Table, clock: Field, seconds: Floats) -> list[Run]:
    size, counters, whose = _rss(table), _counters(table), _process_fields(table)
    used = [clock, *whose, *counters.values(), *([size] if size else [])]
    values = {name: table.numbers.read(each.column, None)[0] for name, each in counters.items()}
    read_as = f"a row is one moment of a process; time from {clock.heading}"
    read_as += f"; process from {listing(each.heading for each in whose)}" if whose else ""
    if size:
        rss = table.quantity(size)[0]
        table.count_empty(size, rss)
        read_as += f"; RSS from {size.heading}"
    names, found = table.constant_labels(used), []
    for group in table.groups:
        run = table.run_at(int(group[0]), names).with_origin(read_as=read_as)
        rows = group[np.argsort(seconds[group], kind="stable")]
        time = seconds - seconds[rows[0]]
        if size and len(known := rows[~np.isnan(rss[rows] + time[rows])]):
            trace = MemoryTrace(time[known], rss[known], _processes(table, whose, known))
            run = run.with_measured(memory=trace, recorded={"rss": _last_size(trace)})
        if values and len(known := rows[~np.isnan(sum(values.values(), time)[rows])]):
            own = {name: each[known] for name, each in values.items()}
            last = gc_stat.counters({name: int(each[-1]) for name, each in own.items()})
            run = run.with_measured(gc_trace=GcTrace(own, time[known]), gc_stat=last)
        found.append(run)
    return found


def _processes(table: Table, whose: Sequence[Field], rows: Rows) -> list[str] | None:
    columns = [table.labels[field.label].take(rows).cells for field in whose]
    return [" ".join(cells) for cells in zip(*columns, strict=True)] or None


def _last_size(trace: MemoryTrace) -> Reading:
    """Of all the processes that were still being sampled at the end."""
    if trace.process is None:
        return Reading(float(trace.rss[-1]), BYTES)
    last = {process: row for row, process in enumerate(trace.process)}
    final = [row for row, process in enumerate(trace.process) if process == trace.process[-1]]
    since = trace.time[final[-2:][0]]
    running = [row for row in last.values() if trace.time[row] > since or row == final[-1]]
    return Reading(float(trace.rss[running].sum()), BYTES)
