"""Tables that sample the RSS or the ``GC.stat`` of one or more processes against a clock."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rbstats.model.run import GcTrace, Run
from rbstats.model.units import BYTES, Floats
from rbstats.phrases import listing
from rbstats.read.formats import gc_stat
from rbstats.read.formats.memory_samples import with_memory
from rbstats.read.formats.table.headings import MEASURED, Field
from rbstats.read.formats.table.numbers import holds_numbers
from rbstats.read.formats.table.table import Table

_CLOCK_NAMES = ("t", "time", "elapsed", "uptime", "start", "")  # With no name, a unit: `seconds`.
_PROCESSES = {"pid", "worker", "process", "proc", "dyno", "pod", "container", "instance", "host"}
_SWAP, _IN_USE = {"swap", "vmswap", "swapped"}, {"vm", "memory", "mem", "used", "usage", "size"}


def find_clock(table: Table) -> tuple[Field, Floats] | None:
    """The column that never falls within a process, and its seconds, if the table has samples."""
    counters = _counters(table)
    has_timing = any(field.name not in _CLOCK_NAMES for field in table.timings)
    if "status" in table.roles or has_timing or not (_rss(table) or counters):
        return None
    processes = table.grouped([*table.keys, *(each.label for each in _process_fields(table))])
    for field in table.fields:
        # The `time` of a whole GC.stat is what collecting has taken, and no clock.
        is_gc_time = field.heading == "time" and "major_gc_count" in counters
        if field.role == "clock" and table.clock is not None:
            times = table.clock
        elif field.name in _CLOCK_NAMES and not is_gc_time and holds_numbers(field.column):
            times = table.read(field)
        else:
            continue
        steps = [np.diff(times[rows]) for rows in processes]
        is_newest_first = field.role == "clock" and all((each <= 0).all() for each in steps)
        if is_newest_first or all((each >= 0).all() for each in steps):
            if field.role != "clock":
                times = table.measure(replace(field, role="time"))[0]
            return field, times
    return None


def _rss(table: Table) -> Field | None:
    return next((field for field in table.having("rss") if field.name != "pss"), None)


def _swap(table: Table) -> Field | None:
    """The swap in use, and not a column such as `swap_free` or `swap_pct`."""
    sizes = (f for f in table.having("number") if f.unit is None or f.unit.base == BYTES)
    return next((f for f in sizes if f.words & _SWAP and f.words <= _SWAP | _IN_USE), None)


def _counters(table: Table) -> dict[str, Field]:
    found = {field.heading.lower(): field for field in table.having(*MEASURED)}
    is_gc_stat = gc_stat.NEEDED[0] in found
    return {name: found[name] for name in gc_stat.OVER_TIME if is_gc_stat and name in found}


def _process_fields(table: Table) -> list[Field]:
    """The columns that say whose a sample is. One with a new value in most rows does not."""
    return [
        field
        for field in table.fields
        if field.words & _PROCESSES and not field.unit and not field.words & {"count", "rss"}
        if table.varies(field.label) and len(field.column.distinct) <= len(table.sheet) / 2
    ]


def runs(table: Table, clock: Field, seconds: Floats) -> list[Run]:
    size, counters, whose = _rss(table), _counters(table), _process_fields(table)
    values = {name: table.read(each) for name, each in counters.items()}
    how = f"a row is one moment of a process; time from {clock.heading}"
    how += f"; process from {listing(each.heading for each in whose)}" if whose else ""
    if size:
        rss, unit = table.measure(size)
        swap = np.zeros(len(rss))
        how += f"; RSS from {size.heading}"
        if swapped := _swap(table):
            swap = table.read(swapped) if swapped.unit else unit.convert(table.read(swapped))
            how += f" and {swapped.heading}"
    names = table.constant_labels([clock, *whose, *counters.values(), *filter(None, [size])])
    found = []
    for group in table.groups:
        labels = {name: table.labels[name][group[0]] for name in names}
        origin = table.origin(labels, group[0], how)
        run = Run(id=labels.get("run", ""), labels=labels, origin=origin)
        run = run.with_findings(*table.findings)
        rows = group[np.argsort(seconds[group], kind="stable")]
        time = seconds - seconds[rows[0]]
        if size and len(known := rows[~np.isnan(rss[rows] + swap[rows] + time[rows])]):
            processes = [" ".join(each.column[row] for each in whose) for row in known.tolist()]
            run = with_memory(
                run, time[known], rss[known], swap[known], processes if whose else None
            )
        if values and len(known := rows[~np.isnan(sum(values.values(), time)[rows])]):
            own = {name: each[known] for name, each in values.items()}
            last = gc_stat.counters({name: int(each[-1]) for name, each in own.items()})
            run = run.with_measured(gc_trace=GcTrace(own, time[known]), gc_stat=last)
        found.append(run)
    return found
