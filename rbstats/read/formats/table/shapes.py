"""Deciding what a table's rows are: runs, requests, stretches of one run, or samples of memory.

Rows that are taken for runs become evidence, and 500 requests would prove anything. So they are
runs only where something in the table says so. ``docs/tables.md`` lists the shapes.
"""

from __future__ import annotations

import re

import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.run import Run
from rbstats.model.units import BYTE_RATE, SECONDS
from rbstats.phrases import listing
from rbstats.read.dates import DAY
from rbstats.read.formats.content import Hints
from rbstats.read.formats.table.cells import Sheet
from rbstats.read.formats.table.failures import unread_failures
from rbstats.read.formats.table.headings import SETTINGS, Field
from rbstats.read.formats.table.runs import from_requests, from_samples, from_summaries
from rbstats.read.formats.table.table import Table, tick
from rbstats.read.formats.table.wide import lengthened
from rbstats.read.formats.timed import MOST_RUNS

_WARMUP = re.compile(r"warm[ _-]?up", re.IGNORECASE)


def table_runs(sheet: Sheet, hints: Hints) -> list[Run]:
    if not len(sheet):
        raise InputError("there are no rows below the header. Put at least one timing in it.")
    long = lengthened(sheet, hints)
    table = Table(*long or (sheet, hints))
    for field in table.having("text", "label"):
        # Warmup is slow on both sides, so it could hide a change in the rest.
        if not field.stated and 0 < field.column.where(_WARMUP.fullmatch).mean() < 1:
            table.note(Finding("reading-ambiguous/warmup", column=field.typed))
    table.findings += unread_failures(table)
    if not long:
        return _runs(table)
    # A column for each variant follows the rule for bare numbers.
    is_open = not (hints.rows or "run" in table.roles or _is_of_one_process(table))
    if are_runs := is_open and table.most_rows <= MOST_RUNS:
        _name_the_benchmarks(table, "text")
        if not table.has_a_row_each:
            table.note(Finding("rows-assumed/runs"))
    runs = from_summaries(table) if are_runs else _runs(table)
    kind = "request" if runs[0].requests is not None else "run"
    names = listing(table.labels["variant"].distinct)
    how = f"a column for each variant ({names}); a cell is a {kind}"
    return [run.read_as(how, inferred=is_open or "variant" not in hints.columns) for run in runs]


def _runs(table: Table) -> list[Run]:
    """The first shape that fits."""
    is_numbered = "run" in table.roles
    if table.hints.rows == "requests":
        return from_requests(table)
    if table.hints.rows == "runs" or (is_numbered and table.has_a_row_each):
        return from_summaries(table)
    if samples := from_samples(table):
        return samples
    one_process = _is_of_one_process(table)
    _part_by_settings(table, one_process)
    if is_numbered and table.has_a_row_each:
        return from_summaries(table)
    if _sums_up(table, is_numbered or one_process):
        return _summaries(table, is_numbered)
    if not (is_numbered or one_process) and _is_a_history(table):
        _name_the_benchmarks(table)
        return from_summaries(table)
    if table.timings_of_requests or table.http_status:
        _doubt_that_rows_are_requests(table, is_numbered and not one_process)
        return from_requests(table)
    if is_numbered or one_process or table.most_rows > MOST_RUNS:
        return _summaries(table, True)
    if not any(field.name in ("rss", "startup") for field in table.fields):
        table.note(Finding("rows-ambiguous/unshown"))
    return from_summaries(table)


def _is_of_one_process(table: Table) -> bool:
    """Whether some column shows that a run's rows come from one process."""
    within_a_run = table.having("endpoint", "thread", "iteration", "start", "interval")
    return (
        table.http_status is not None
        # Every run of a load test may name the one address that it loaded.
        or ("endpoint" in table.roles and not _sums(table))
        or any(table.varies(field.label) for field in within_a_run)
        or _ticks(table, within=0.02)
    )


def _ticks(table: Table, *, within: float) -> bool:
    """Whether a clock ticks evenly, as a dashboard's does. A day apart, they are nightly builds."""
    for field, times in table.clocks(table.groups) if table.most_rows > 1 else ():
        step = tick(times, table.groups, within)
        if step < DAY * 0.9 if field.role == "clock" else times.min() <= step * 1.01:
            return True
    return False


def _part_by_settings(table: Table, one_process: bool) -> None:
    """Run 1 at 4 threads is not run 1 at 8, and no process outlives its commit."""
    roles = SETTINGS if "run" in table.roles else () if one_process else ("commit",)
    if not (settings := [f.label for f in table.having(*roles) if table.varies(f.label)]):
        return
    if "run" in table.roles:
        finer = table.grouped([*table.keys, *settings])
        restarts = any(rows[-1] - rows[0] >= len(rows) for rows in table.groups)
        is_in_stretches = all(rows[-1] - rows[0] < len(rows) for rows in finer)
        if one_process if len(finer) == len(table.sheet) else not (restarts and is_in_stretches):
            return
    table.part_runs_by(settings)


def _sums(table: Table) -> list[Field]:
    """What no single request has: a percentile, a count of requests, or a rate of them."""
    fields = table.having("statistic", "throughput", "requests")
    return [f for f in fields if not (f.unit and f.unit.base == BYTE_RATE and table.timings)]


def _sums_up(table: Table, could_be_requests: bool) -> bool:
    units = (field.unit or table.hints.unit for field in table.timings)
    if any(unit and unit.base != SECONDS for unit in units):
        return True
    if table.timings and could_be_requests and not table.has_a_row_each:
        # A request's row may repeat its run's figures, or have a rate of its own, as curl's does.
        is_request = table.timings[0].role == "latency" or table.http_status is not None
        own = (field for field in _sums(table) if table.varies(field.label))
        return any(field.role == "statistic" or not is_request for field in own)
    return bool(_sums(table))


def _summaries(table: Table, share_a_run: bool) -> list[Run]:
    """Rows that sum up are runs, unless they are the minutes or the endpoints of one."""
    _name_the_benchmarks(table)
    if not table.has_a_row_each and (share_a_run or _is_of_one_process(table)):
        table.note(Finding("rows-assumed/stretches"))
        return from_summaries(table, stretches=True)
    if "commit" in table.roles or (_is_daily(table) and "benchmark" in table.roles):
        return from_summaries(table)
    if _is_daily(table):
        table.note(Finding("rows-ambiguous/daily"))
    elif table.most_rows > MOST_RUNS:
        table.note(Finding("rows-ambiguous/many", most=MOST_RUNS))
    elif _ticks(table, within=0.5):
        # A monitor that sleeps between samples keeps the same rough pace as a loop of runs.
        table.note(Finding("rows-ambiguous/ticking"))
    return from_summaries(table)


def _doubt_that_rows_are_requests(table: Table, only_numbered: bool) -> None:
    """A run's few rows may be one benchmark at several sizes, or several benchmarks."""
    for field in table.having("throughput", "rss", "statistic"):
        if table.varies(field.label):
            table.note(Finding("rows-assumed/varying", column=field.heading))
    are_few = only_numbered and table.most_rows <= MOST_RUNS
    for field in table.having("text", "name", "number") if are_few else ():
        cells = field.column.sample
        only_counts = all(cell.isdecimal() and int(cell[:9]) <= len(cells) for cell in cells)
        is_one_each = len(table.grouped([*table.keys, field.label])) == len(table.sheet)
        if len(cells) <= table.most_rows and is_one_each and not only_counts:
            table.note(Finding("reading-ambiguous/repeated", column=field.typed))


def _name_the_benchmarks(table: Table, *also: str) -> None:
    """Rows that sum up different endpoints or tests are matched by name, and never pooled."""
    for field in table.having("endpoint", "name", *also):
        # `run 1` and `run 2` are no more than numbers.
        has_names = len({re.sub(r"\d+", "", cell) for cell in field.column.sample}) > 1
        if "benchmark" not in table.keys and has_names and table.varies(field.label):
            table.labels["benchmark"] = field.column
            table.part_runs_by(["benchmark"])


def _is_daily(table: Table) -> bool:
    if table.clock is None:
        return False
    steps = np.diff(np.unique(table.clock[~np.isnan(table.clock)]))
    return bool(len(steps) and np.median(steps) >= DAY * 0.9)


def _is_a_history(table: Table) -> bool:
    """Whether most rows are the only result of their benchmark at their commit, or on their day."""
    days = table.having("clock") if _is_daily(table) else []
    if not (days or any(field.column.sample[1:] for field in table.having("commit"))):
        return False
    results = table.grouped([*table.keys, *(f.label for f in days + table.having("name"))])
    return len(results) > len(table.sheet) * 0.6
