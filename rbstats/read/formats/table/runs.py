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
from rbstats.model.units import BYTE_RATE, SECONDS, Floats
from rbstats.phrases import listing
from rbstats.read.dates import DAY
from rbstats.read.formats.content import Hints
from rbstats.read.formats.table import per_request, per_run, per_sample, wide
from rbstats.read.formats.table.cells import Sheet
from rbstats.read.formats.table.failures import unread_failures
from rbstats.read.formats.table.headings import SETTINGS, Field
from rbstats.read.formats.table.table import Table
from rbstats.read.formats.timed import MOST_RUNS

_WARMUP = re.compile(r"warm[ _-]?up", re.IGNORECASE)


def table_runs(sheet: Sheet, hints: Hints) -> list[Run]:
    if not len(sheet):
        raise InputError("there are no rows below the header. Put at least one timing in it.")
    long = wide.lengthened(sheet, hints)
    table = Table(*long or (sheet, hints))
    for field in table.having("text", "label"):
        # Warmup is slow on both sides, so it could hide a change in the rest.
        if not field.stated and 0 < field.column.where(_WARMUP.fullmatch).mean() < 1:
            table.note(Finding("reading-ambiguous/warmup", column=field.typed))
    table.findings += unread_failures(table)
    return _runs_of_columns(table, hints) if long else _runs(table)


def _runs_of_columns(table: Table, hints: Hints) -> list[Run]:
    """A column for each variant follows the rule for bare numbers."""
    is_open = not (hints.rows or "run" in table.roles or _sign_of_one_process(table))
    if is_open and table.most_rows <= MOST_RUNS:
        _name_the_benchmarks(table, "text")
        if not table.has_a_row_each:
            table.note(Finding("rows-assumed/runs"))
        runs = per_run.runs(table)
    else:
        runs = _runs(table)
    kind = "request" if runs[0].requests is not None else "run"
    names = listing(table.labels["variant"].distinct)
    how = f"a column for each variant ({names}); a cell is a {kind}"
    return [run.read_as(how, inferred=is_open or "variant" not in hints.columns) for run in runs]


def _runs(table: Table) -> list[Run]:
    if table.hints.rows == "requests":
        return per_request.runs(table)
    if table.hints.rows == "runs" or ("run" in table.roles and table.has_a_row_each):
        return per_run.runs(table)
    if clock := per_sample.find_clock(table):
        return per_sample.runs(table, *clock)
    sign = _sign_of_one_process(table)
    _part_by_settings(table, sign)
    if "run" in table.roles and table.has_a_row_each:
        return per_run.runs(table)
    if _sums_up(table, sign):
        return _summaries(table)
    if not sign and _is_a_history(table):
        return per_run.runs(table)
    if per_request.timing_of(table) or table.http_status:
        _doubt_that_rows_are_requests(table, sign)
        return per_request.runs(table)
    if sign or "run" in table.roles or table.most_rows > MOST_RUNS:
        return _summaries(table, are_stretches=True)
    if not any(field.name in ("rss", "startup") for field in table.fields):
        table.note(Finding("rows-ambiguous/unshown"))
    return per_run.runs(table)


def _sign_of_one_process(table: Table) -> Field | None:
    """A column that shows that a run's rows come from one process."""
    for field in table.fields:
        if field.role in ("endpoint", "thread", "iteration", "start", "interval"):
            # Every run of a load test may name the one address that it loaded.
            is_sign = table.varies(field.label) or (field.role == "endpoint" and not _sums(table))
        else:
            is_sign = field is table.http_status or _ticks_evenly(table, field, within=0.02)
        if is_sign:
            return field
    return None


def _ticks_evenly(table: Table, field: Field, *, within: float) -> bool:
    """As a dashboard's minutes do. Nightly builds tick too, but a day apart."""
    times: Floats | None = table.clock if field.role == "clock" else None
    if field.name in ("t", "time", "elapsed", "uptime", "offset", "") and field.role != "clock":
        times = table.read(field) if field.role in ("time", "other_time", "number") else None
    if times is None or table.most_rows < 2:
        return False
    if field.role != "clock" and any((np.diff(times[rows]) < 0).any() for rows in table.groups):
        return False
    steps = np.concatenate([np.diff(np.unique(times[rows])) for rows in table.groups])
    if len(steps) < 2 or np.isnan(steps).any():
        return False
    usual = float(np.median(steps))
    is_a_tick = usual < DAY * 0.9 if field.role == "clock" else times.min() <= usual * 1.01
    return bool(is_a_tick and np.mean(np.abs(steps - usual) <= usual * within) >= 0.75)


def _part_by_settings(table: Table, sign: Field | None) -> None:
    """Run 1 at 4 threads is not run 1 at 8, and no process outlives its commit."""
    roles = SETTINGS if "run" in table.roles else () if sign else ("commit",)
    if not (settings := [f.label for f in table.having(*roles) if table.varies(f.label)]):
        return
    if "run" in table.roles:
        finer = table.grouped([*table.keys, *settings])
        restarts = any(rows[-1] - rows[0] >= len(rows) for rows in table.groups)
        is_in_stretches = all(rows[-1] - rows[0] < len(rows) for rows in finer)
        if not (not sign if len(finer) == len(table.sheet) else restarts and is_in_stretches):
            return
    table.part_runs_by(settings)


def _sums(table: Table) -> list[Field]:
    """What no single request has: a percentile, a count of requests, or a rate of them."""
    fields = table.having("statistic", "throughput", "requests")
    return [f for f in fields if not (f.unit and f.unit.base == BYTE_RATE and table.timings)]


def _sums_up(table: Table, sign: Field | None) -> bool:
    units = (field.unit or table.hints.unit for field in table.timings)
    if any(unit and unit.base != SECONDS for unit in units):
        return True
    if table.timings and (sign or "run" in table.roles) and not table.has_a_row_each:
        # A request's row may repeat its run's figures, or have a rate of its own, as curl's does.
        is_request = table.timings[0].role == "latency" or table.http_status is not None
        own = (field for field in _sums(table) if table.varies(field.label))
        return any(field.role == "statistic" or not is_request for field in own)
    return bool(_sums(table))


def _summaries(table: Table, *, are_stretches: bool = False) -> list[Run]:
    """Rows that sum up are runs, unless they are the minutes or the endpoints of one."""
    _name_the_benchmarks(table)
    are_stretches |= "run" in table.roles or _sign_of_one_process(table) is not None
    if are_stretches and not table.has_a_row_each:
        table.note(Finding("rows-assumed/stretches"))
        return per_run.runs(table, table.groups)
    if "commit" in table.roles or (_is_daily(table) and "benchmark" in table.roles):
        return per_run.runs(table)
    if _is_daily(table):
        table.note(Finding("rows-ambiguous/daily"))
    elif table.most_rows > MOST_RUNS:
        table.note(Finding("rows-ambiguous/many", most=MOST_RUNS))
    elif any(_ticks_evenly(table, field, within=0.5) for field in table.fields):
        # A monitor that sleeps between samples keeps the same rough pace as a loop of runs.
        table.note(Finding("rows-ambiguous/ticking"))
    return per_run.runs(table)


def _doubt_that_rows_are_requests(table: Table, sign: Field | None) -> None:
    """A run's few rows may be one benchmark at several sizes, or several benchmarks."""
    for field in table.having("throughput", "rss", "statistic"):
        if table.varies(field.label):
            table.note(Finding("rows-assumed/varying", column=field.heading))
    is_open = not sign and "run" in table.roles and table.most_rows <= MOST_RUNS
    for field in table.having("text", "name", "number") if is_open else ():
        cells = field.column.sample
        only_counts = all(cell.isdecimal() and int(cell[:9]) <= len(cells) for cell in cells)
        is_one_each = len(table.grouped([*table.keys, field.label])) == len(table.sheet)
        if len(cells) <= table.most_rows and is_one_each and not only_counts:
            table.note(Finding("reading-ambiguous/repeated", column=field.typed))


def _name_the_benchmarks(table: Table, *also: str) -> None:
    """Rows that sum up different endpoints or tests are matched by name, and never pooled."""
    for field in table.having("endpoint", "name", *also) if "benchmark" not in table.keys else ():
        # `run 1` and `run 2` are no more than numbers.
        has_names = len({re.sub(r"\d+", "", cell) for cell in field.column.sample}) > 1
        if has_names and table.varies(field.label):
            table.labels["benchmark"] = field.column
            table.part_runs_by(["benchmark"])
            return


def _is_daily(table: Table) -> bool:
    if table.clock is None:
        return False
    steps = np.diff(np.unique(table.clock[~np.isnan(table.clock)]))
    return bool(len(steps)) and float(np.median(steps)) >= DAY * 0.9


def _is_a_history(table: Table) -> bool:
    """Whether most rows are the only result of their benchmark at their commit, or on their day."""
    days = [table.roles["clock"].label] if _is_daily(table) else []
    has_points = days or any(field.column.sample[1:] for field in table.having("commit"))
    if "run" in table.roles or not has_points:
        return False
    names = [*days, *(field.label for field in table.having("name"))]
    results = table.grouped([*table.keys, *names]) if names else table.groups
    if len(results) <= len(table.sheet) * 0.6:
        return False
    _name_the_benchmarks(table)
    return True
