"""A table's runs, for each thing that a row can be: a request, a run, or a sample of memory."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.metrics import PARTS, TIMING_NAMES
from rbstats.model.requests import Column, Requests
from rbstats.model.run import GcTrace, Measured, Measurement, Run
from rbstats.model.units import (
    BYTE_RATE,
    BYTES,
    REQUEST_RATE,
    SECONDS,
    Floats,
    Unit,
    direction_of,
    spelled,
)
from rbstats.phrases import listing
from rbstats.read.dates import TIME_OF_DAY, looks_like_a_date
from rbstats.read.formats import gc_stat
from rbstats.read.formats.logs.endpoints import folded
from rbstats.read.formats.memory_samples import with_memory
from rbstats.read.formats.pacing import keeps_a_schedule, without_pauses
from rbstats.read.formats.table.cells import Rows
from rbstats.read.formats.table.columns import is_a_flag
from rbstats.read.formats.table.failures import Failures
from rbstats.read.formats.table.headings import (
    FAILURES,
    MEASURED,
    SPEEDS,
    TIMES,
    Field,
    known_heading,
)
from rbstats.read.formats.table.numbers import holds_numbers
from rbstats.read.formats.table.table import Table, never_falls, tick
from rbstats.read.formats.timed import listed_requests, metric_for, refuse_rate_of_requests

_METRICS = ("", "latency", "time", "throughput", "sd")
_MOST_GROUPS = 100  # A column of numbers with more values than this is not also a tag.
_USUAL_LENGTHS = (10, 15, 20, 30, 60, 120, 180, 300, 600)
_STEADY = 0.005  # A tool that stops by the clock, or keeps to a rate, is closer than this.
_USAGE = {"cpu", "mem", "memory", "load", "heap", "gc"}  # What a run used, not how fast it was.
_PROCESSES = {"pid", "worker", "process", "proc", "dyno", "pod", "container", "instance", "host"}
_SWAP = re.compile(r"((vm|mem|memory|used)_?)?swap(ped)?(_?(used|usage|size))?")  # Not swap_free.


def from_requests(table: Table) -> list[Run]:
    timing = _timing_of_requests(table)
    latency, unit = table.measure(timing, decides=True)
    refuse_rate_of_requests(unit)
    status = table.roles.get("status")
    if status and not table.http_status and is_a_flag(status.column):
        # Words such as ok and failed are no HTTP statuses, but 0 alone is no answer.
        status = status if set(status.column.sample) <= {"0"} else None
    failures, ordering = Failures(table, status), table.having("thread", "start", "iteration")
    used = [timing, status, *ordering, *table.having(*PARTS)]
    labels = table.constant_labels(used)
    is_dated = table.clock is not None and not np.isnan(table.clock).any()
    every = Requests(
        latency,
        order="thread" if "thread" in table.roles else "time",
        start=_starts(table, latency),
        status=failures.statuses,
        thread=table.labels["thread"].codes.astype(np.int32) if "thread" in table.roles else None,
        tags=_tags([f for f in table.fields if f not in used and f.label not in labels], table),
        columns=_columns([f for f in table.having(*MEASURED) if f is not timing], table, unit),
        clock=table.clock if is_dated and "started" not in labels else None,
        size=table.read_role("size"),
    )
    is_numbered = "iteration" in table.roles and holds_numbers(table.roles["iteration"].column)
    sequence = table.read_role("iteration") if is_numbered else every.clock
    told = f"status from {status.heading}" if status else "no status"
    how = f"a row is a request; timing from {timing.heading} ({spelled(unit)}); {told}"
    if not (table.hints.rows or ordering or table.having("run", "status", "endpoint")):
        table.note(Finding("rows-assumed/requests"))
    elif not all(f.stated or f.name in (*TIMING_NAMES, "status") for f in (timing, status) if f):
        table.note(Finding("read-as", how=how))
    measured = (Measured(requests=_in_order(every, rows, sequence)) for rows in table.groups)
    outcome = partial(failures.of_requests, latency)
    runs = map(without_pauses, table.runs(how, labels, measured, outcome, every.size))
    return [
        run.with_measured(fixed_rate=run.requests is not None and keeps_a_schedule(run.requests))
        for run in runs
    ]


def _timing_of_requests(table: Table) -> Field:
    """The likeliest column, with a doubt if another could be the timing too."""

    def moves(field: Field) -> bool:
        """A test's length is the same in every row, and the time since its start never falls."""
        rises = never_falls(table.read(field), table.groups) and min(map(len, table.groups)) > 4
        return not rises and table.varies(field.label)

    if not (choices := table.timings_of_requests):
        raise InputError(table.no_timing())
    timing = next((f for f in choices if f.stated or f.role == "latency" or moves(f)), choices[0])
    if timing.stated:
        return timing
    if rivals := [field for field in table.timings if field is not timing]:
        table.note(Finding("timing-column", column=timing.heading, other=rivals[0].typed))
    if timing.role != "latency" and not moves(timing):
        rivals += table.having("other_time") + [f for f in table.having("number") if not f.unit]
    if rival := next(filter(moves, rivals), None):
        table.note(Finding("reading-ambiguous/timing", column=timing.typed, other=rival.typed))
    elif timing not in table.timings:
        table.note(Finding("reading-ambiguous/part", column=timing.typed))
    return timing


def _columns(fields: list[Field], table: Table, like: Unit) -> dict[str, Column]:
    """What else was measured of each request. None may take the name of another metric."""
    columns: dict[str, Column] = {}
    for field in (field for field in fields if field.role in PARTS or table.varies(field.label)):
        name = field.role if field.role in PARTS else field.name
        if field.role == "statistic" or name in (*_METRICS, *columns):
            name = field.heading if field.heading != name else f"{name}_column"
        values, unit = table.measure(replace(field, name=name), like=like)
        columns[name] = Column(values, unit.base)
    return columns


def _tags(fields: list[Field], table: Table) -> dict[str, Any]:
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


def _starts(table: Table, latency: Floats) -> Floats | None:
    if (field := table.roles.get("start")) is None:
        return None
    if field.unit is None or field.unit.base != SECONDS:
        # Guessing would put the throughput out by a factor of a thousand.
        table.note(Finding("start-unused", column=field.heading))
        return None
    missing = (empty := np.isnan(starts := table.read(field))) & ~np.isnan(latency)
    for rows in table.groups if missing.any() else ():
        if missing[rows].any() and not empty[rows].all():  # A run may have none.
            place = table.sheet.place(rows[missing[rows]][0], field.column)
            raise InputError(f"{place}: the start is missing. Fill it in, or remove the column.")
    return starts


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


def from_summaries(table: Table, *, stretches: bool = False) -> list[Run]:
    """A run for each row; or if rows are ``stretches`` of a run, one with the mean of each's."""
    if not stretches:
        table.groups = list(np.arange(len(table.sheet))[:, None])
    requests = table.read_role("requests")
    metrics, failures = _metrics(table, requests), Failures(table, table.http_status, requests)
    # Of a whole run, `bytes` could be anything.
    size = table.roles.get("size")
    is_of_answers = size and (size.stated or size.words & {"response", "answer", "content", "body"})
    sizes = table.read_role("size") if is_of_answers else None
    labels = table.constant_labels()
    for field in table.having("text", "label", "setting", "endpoint"):
        if field.label not in labels:
            table.note(Finding("column-unused/varies", column=field.heading))
    sources = [heading for _, unit, heading in metrics.values() if direction_of(unit)]
    sources = sources or [field.heading for field in table.having(*MEASURED)]
    failing = [field.heading for field in table.having(*FAILURES)]
    how = (
        f"a row is a {'stretch of a run' if stretches else 'run'}; "
        f"metrics from {listing(dict.fromkeys(sources), 4)}; "
        + (f"failures from {listing(failing, 3)}" if failing else "no status")
    )
    if not table.hints.rows and (stretches or "run" not in table.roles):
        table.note(Finding("read-as", how=how))
    recorded: list[dict[str, Measurement]] = [{} for _ in table.groups]
    for name, (values, unit, _) in metrics.items():
        means = [_mean(values[rows]) for rows in table.groups] if stretches else values.tolist()
        for measurements, mean in zip(recorded, means, strict=True):
            if not math.isnan(mean):
                measurements[name] = Measurement(mean, unit)
    measured = (Measured(recorded=measurements) for measurements in recorded)
    if failures.statuses is None or set(metrics) != {"time"} or stretches:
        return table.runs(how, labels, measured, failures.of_a_run, sizes)
    # A time and a status are a run of one request.
    every = Requests(metrics["time"][0], status=failures.statuses)
    measured = (
        Measured(recorded=own, requests=_in_order(every, rows, None))
        for own, rows in zip(recorded, table.groups, strict=True)
    )
    return table.runs(how, labels, measured, partial(failures.of_requests, every.latency), sizes)


def _mean(values: Floats) -> float:
    return math.nan if np.isnan(values).all() else float(np.nanmean(values))


def _metrics(table: Table, requests: Floats | None) -> dict[str, tuple[Floats, str, str]]:
    """Each metric's values, their unit, and the heading of their column."""
    for field in (lengths := _test_lengths(table)):
        table.note(Finding("column-unused/length", column=field.typed))
    counts = [f for f in table.having("errors") if not f.unit and holds_numbers(f.column)]
    fields = [f for f in table.having(*MEASURED, "requests", "size") if f not in lengths] + counts
    if not fields:
        raise InputError(table.no_timing())
    timings = [field for field in table.timings if field not in lengths]
    usual = [field for field in timings if field.name in (*TIMING_NAMES, "value", "")]
    rates = [field for field in fields if field.name == "throughput"]
    rates.sort(key=lambda field: bool(field.unit and field.unit.base == BYTE_RATE))
    leader = next(iter(rates or timings), None)  # What a comparison goes by, unless it is told.
    is_bare = not leader and not any(field.unit for field in table.having(*TIMES))
    metrics: dict[str, tuple[Floats, str, str]] = {}
    for field in sorted(fields, key=lambda field: field is not leader):
        decides = (field is leader and not rates) or (is_bare and field.role in TIMES)
        is_a_count = field.name == "gc" and all(map(str.isdecimal, field.column.sample))
        own = replace(field, role="number") if is_a_count else field
        values, unit = table.measure(own, decides=decides)
        is_the_one = field in usual and (field.stated or field.name == "time" or usual == [field])
        name = metric_for(unit.base) if is_the_one else field.name
        name = name if name and name not in metrics else field.heading
        metrics[name] = values, unit.base, field.heading
    if requests is not None and leader and not table.having("latency", "statistic", "throughput"):
        seconds, base, _ = next(iter(metrics.values()))
        # Where each run did the same, the time alone says how quickly.
        is_same_work = len(requests) > 1 and np.nanmin(requests) == np.nanmax(requests)
        if base == SECONDS and (not is_same_work or _is_steady(seconds)):
            rate = requests / np.where(seconds > 0, seconds, np.nan)
            return metrics | {"throughput": (rate, REQUEST_RATE, table.roles["requests"].heading)}
    if not (leader or table.having(*SPEEDS)):
        _doubt_that_nothing_is_timed(table)
    elif leader and not leader.stated and len(table.sheet) > 2:
        _doubt_what_was_set(table, leader)
    return metrics


def _test_lengths(table: Table) -> list[Field]:
    """Beside a latency, `duration`, `elapsed` and `time` say how long the test took."""
    latencies = [f for f in table.fields if f.role in ("latency", "statistic") or "ttfb" in f.words]
    # The throughput decides in place of the time, unless some run lacks it.
    rates = table.having("throughput")
    has_speed = latencies or any(f.name != "throughput" or f.column.empty.any() for f in rates)
    return [
        field
        for field in table.having("time")
        if has_speed and (field.name in TIMING_NAMES or "test" in field.words)
        # A run of one request has a time, which is also its mean.
        if not any(field.column.cells == other.column.cells for other in latencies)
    ]


def _doubt_that_nothing_is_timed(table: Table) -> None:
    """The memory, or one part of the time, may not decide for want of the timing."""
    labels = [f for f in table.having("label", "clock") if not f.stated and f.column.sample[1:]]
    dated = [field for field in labels if looks_like_a_date(field.column.sample[0])]
    unread = [f for f in labels if f not in dated and known_heading(f.heading)[0] in SPEEDS]
    has_one_part = len(table.having("other_time", *PARTS)) == 1
    unknown = _moving(table, "number", "value") if has_one_part else []
    if suspects := [*unread, *dated[1:], *unknown]:
        table.note(Finding("reading-ambiguous/no-timing", column=suspects[0].typed))


def _doubt_what_was_set(table: Table, leader: Field) -> None:
    """A rate or a length that the test set is the same on both sides, and would pass any gate."""
    least, most = np.nanmin(values := table.read(leader)), np.nanmax(values)
    if (
        leader.role == "throughput"
        and _is_steady(values)
        and _moving(table, "latency", "statistic")
    ):
        table.note(Finding("reading-ambiguous/rate", column=leader.typed))
    # Tests are set to last whole seconds, and overrun while their last requests finish.
    is_whole = least > 0.99 and abs(least / round(least) - 1) < _STEADY and _is_steady(values)
    is_usual = any(0.98 * length <= least and most <= 1.1 * length for length in _USUAL_LENGTHS)
    is_a_clock = least >= 3600 and all(map(TIME_OF_DAY.fullmatch, leader.column.sample))
    if leader.role == "time" and (is_whole or is_usual or is_a_clock):
        moving = _moving(table, "number", "value", "time", "other_time", "throughput", "db", "view")
        if any(field is not leader for field in moving):
            table.note(Finding("reading-ambiguous/length", column=leader.typed))


def _moving(table: Table, *roles: str) -> list[Field]:
    """The columns that differ between runs, and so could show a change in speed."""
    usage = [field for field in table.having("number") if field.unit or field.words & _USAGE]
    return [f for f in table.having(*roles) if f not in usage and not _is_steady(table.read(f))]


def _is_steady(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return not len(known) or bool(np.ptp(known) <= _STEADY * abs(known.min()))


def from_samples(table: Table) -> list[Run] | None:
    """None unless the table has the RSS or the ``GC.stat`` of processes, against a clock."""
    headed = {field.heading.lower(): field for field in table.having(*MEASURED)}
    is_gc_stat = gc_stat.NEEDED[0] in headed
    counters = {name: headed[name] for name in gc_stat.OVER_TIME if is_gc_stat and name in headed}
    size = next((field for field in table.having("rss") if field.name != "pss"), None)
    if "status" in table.roles or not (size or counters):
        return None
    whose = [field for field in table.fields if _names_a_process(table, field)]
    processes = table.grouped([*table.keys, *(field.label for field in whose)])
    # The `time` of a whole GC.stat is what collecting has taken.
    gc_time = headed.get("time") if "major_gc_count" in counters else None
    clocks = {
        field: times
        for field, times in table.clocks(processes)
        if field is not gc_time and table.varies(field.label)
        if never_falls(times, processes) or never_falls(-times, processes)
    }
    if not clocks or set(table.timings) - {*clocks, gc_time}:
        return None
    clock, seconds = next(iter(clocks.items()))
    seconds = seconds if clock.role == "clock" else table.measure(replace(clock, role="time"))[0]
    values = {name: table.read(field) for name, field in counters.items()}
    how = f"a row is one moment of a process; time from {clock.heading}"
    how += f"; process from {listing(field.heading for field in whose)}" if whose else ""
    rss, unit = table.measure(size) if size else (seconds * np.nan, Unit(BYTES))
    swapped = next((f for f in table.having("number") if size and _is_swap(f)), None)
    swap = table.read(swapped) if swapped else np.zeros(len(rss))
    swap = swap if swapped and swapped.unit else unit.convert(swap)
    how += f"; RSS from {listing(f.heading for f in (size, swapped) if f)}" if size else ""
    # The times of one benchmark at several sizes rise too, but they are few or uneven.
    are_many = max(map(len, processes)) > 4
    sure = [f for f, times in clocks.items() if are_many and tick(times, processes, 0.5) > 0]
    used = [size, swapped, *(f for f in clocks if f in sure or f not in table.timings), *whose]
    of_gc_stat = table.having("number", "time", "other_time") if counters else []
    if size:
        _say_what_is_unused(table, size, [f for f in table.fields if f not in used + of_gc_stat])
    labels = table.constant_labels([*used, *counters.values()])
    found = table.runs(how, labels, [Measured()] * len(table.groups))
    for at, group in enumerate(table.groups):
        rows = group[np.argsort(seconds[group], kind="stable")]
        time = seconds - seconds[rows[0]]
        if len(known := rows[~np.isnan(rss[rows] + swap[rows] + time[rows])]):
            names = [" ".join(field.column[row] for field in whose) for row in known.tolist()]
            sizes = rss[known], swap[known]
            found[at] = with_memory(found[at], time[known], *sizes, names if whose else None)
        if values and len(known := rows[~np.isnan(sum(values.values(), time)[rows])]):
            own = {name: each[known] for name, each in values.items()}
            last = gc_stat.counters({name: int(each[-1]) for name, each in own.items()})
            found[at] = found[at].with_measured(gc_trace=GcTrace(own, time[known]), gc_stat=last)
    return found


def _say_what_is_unused(table: Table, size: Field, fields: list[Field]) -> None:
    """A gate on samples goes by the memory, and so must not pass over a speed or a failure."""
    for field in fields:
        if field.role in (*SPEEDS, *TIMES, *FAILURES, "value", "db", "view"):
            table.note(Finding("reading-ambiguous/samples", column=field.typed, other=size.typed))
        elif table.varies(field.label):
            table.note(Finding("column-unused/varies", column=field.heading))


def _is_swap(field: Field) -> bool:
    return bool(_SWAP.fullmatch(field.name)) and (field.unit is None or field.unit.base == BYTES)


def _names_a_process(table: Table, field: Field) -> bool:
    """A column with a new value in most rows does not say whose a sample is."""
    is_named_so = field.words & _PROCESSES and not (field.unit or field.words & {"count", "rss"})
    is_few = is_named_so and len(field.column.distinct) <= len(table.sheet) / 2
    return bool(is_few) and table.varies(field.label)
