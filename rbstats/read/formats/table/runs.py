"""Deciding what a table's rows are: runs, requests, stretches of one run, or samples of memory.

Rows that are taken for runs become evidence, and 500 requests would prove anything. So they are
runs only where something in the table says so.
"""

from __future__ import annotations

import re

import numpy as np

from rbstats.errors import InputError, RbstatsError
from rbstats.model.findings import Finding, Note
from rbstats.model.run import Run
from rbstats.model.units import Floats
from rbstats.phrases import excerpt, listing, option
from rbstats.read.formats.content import Hints
from rbstats.read.formats.table import per_request, per_run, per_sample, wide
from rbstats.read.formats.table.cells import Sheet
from rbstats.read.formats.table.dates import DAY
from rbstats.read.formats.table.failures import FAILURE_ROLES, doubt_unread_failures
from rbstats.read.formats.table.headings import Field
from rbstats.read.formats.table.table import Table
from rbstats.read.formats.timed import MOST_RUNS

_TICKS = ("t", "time", "elapsed", "uptime", "offset", "")  # With no name, a unit: `seconds`.
_WARMUP = re.compile(r"warm[ _-]?up", re.IGNORECASE)
_STRETCHES = ("second", "minute", "hour", "interval", "window", "bucket", "period")


def table_runs(sheet: Sheet, hints: Hints) -> list[Run]:
    if not len(sheet):
        raise InputError("there are no rows below the header. Put at least one timing in it.")
    if (variants := wide.variant_columns(sheet, hints)) is not None:
        return _wide_runs(variants, hints)
    table = Table(sheet, hints)
    return _finished(table, _runs(table))


def _finished(table: Table, runs: list[Run]) -> list[Run]:
    doubt_unread_failures(table)
    _doubt_warmup_rows(table)
    notes = [*dict.fromkeys(table.notes)]
    for doubt in dict.fromkeys(table.doubts):
        named = [x for x in ("rows", "columns", "unit", "decimal") if option(x) in doubt]
        notes.append(Note("rows-ambiguous" if named == ["rows"] else "reading-ambiguous", doubt))
    return [run.with_findings(*notes) for run in runs] if notes else runs


def _doubt_warmup_rows(table: Table) -> None:
    """Warmup is slow on both sides, so it could hide a change in the rest."""
    for field in table.fields:
        cells = [] if field.stated or field.column.values is not None else field.column.sample
        if field.role in ("", "label") and len(cells) > 1 and any(map(_WARMUP.fullmatch, cells)):
            table.doubt(
                f"the rows that {excerpt(field.heading)} marks as warmup were read with the rest",
                {"benchmark": field.heading},
                {"label": field.heading},
            )


def _wide_runs(variants: wide.Variants, hints: Hints) -> list[Run]:
    """A column for each variant follows the rule for bare numbers."""
    table = Table(variants.sheet, variants.hints)
    is_open = not (hints.rows or "run" in table.roles or _against_runs(table))
    if is_open and max(map(len, table.groups)) <= MOST_RUNS:
        _name_the_benchmarks(table, any_text=True)
        is_one_each = len(table.groups) == len(table.sheet)
        runs = per_run.runs(table)
        runs = (
            runs
            if is_one_each
            else [run.with_findings(Finding("rows-assumed/runs")) for run in runs]
        )
    else:
        runs = _runs(table)
    if variants.lacks_a_direction and not hints.unit:
        finding = "the numbers have no unit, so nothing says that less is better"
        table.doubt(finding, option("unit", "s"), option("unit", "req/s"))
    kind = "request" if runs[0].requests is not None else "run"
    read_as = f"a column for each variant ({listing(variants.names)}); a cell is a {kind}"
    inferred = "variant" not in hints.columns or is_open
    return [run.read_as(read_as, inferred=inferred) for run in _finished(table, runs)]


def _runs(table: Table) -> list[Run]:
    if table.hints.rows == "runs":
        return per_run.runs(table)
    if table.hints.rows == "requests":
        return per_request.runs(table)
    if "run" in table.roles and _has_a_row_each(table):
        return per_run.runs(table)
    if clock := per_sample.find_clock(table):
        return per_sample.runs(table, *clock)
    against = _against_runs(table)
    _part_by_settings(table, against)
    if "run" in table.roles and _has_a_row_each(table):
        return per_run.runs(table)
    if _sums_up(table, against):
        return _summaries(table, against)
    if not against and _is_a_history(table):
        return per_run.runs(table)
    if per_request.timing_of(table) or table.http_status:
        _doubt_repeated_runs(table, against)
        per_request.note_what_only_runs_have(table)
        return per_request.runs(table)
    if against or "run" in table.roles or max(map(len, table.groups)) > MOST_RUNS:
        return _summaries(table, against or "nothing shows that they are runs")
    if not any(field.name in ("rss", "startup") for field in table.fields):
        table.doubt(
            "each row was read as a run, though nothing shows that it is one",
            option("rows", "runs"),
        )
    return per_run.runs(table)


def _has_a_row_each(table: Table) -> bool:
    return len(table.groups) == len(table.sheet)


def _against_runs(table: Table) -> str:
    """What shows that the rows come from one process; empty if nothing does."""
    if field := table.http_status:
        return f"{excerpt(field.heading)} is the status of a request"
    for role in ("endpoint", "thread", "iteration", "start"):
        if (field := table.roles.get(role)) and (table.varies(field) or role == "endpoint"):
            if role == "endpoint" and not table.varies(field) and _summary_fields(table):
                continue  # Every run of a load test may name the one address that it loaded.
            return f"they have {excerpt(field.heading)}"
    for field in table.fields:
        if field.name in _STRETCHES and not field.role and table.varies(field):
            return f"they have {excerpt(field.heading)}"
        if _ticks_evenly(table, field):
            return f"{excerpt(field.heading)} ticks evenly"
    return ""


def _ticks_evenly(table: Table, field: Field, within: float = 0.02) -> bool:
    """As a dashboard's minutes do. Nightly builds tick too, but a day apart."""
    times = _times(table, field)
    if times is None:
        return False
    steps = np.concatenate([np.diff(np.unique(times[rows])) for rows in table.groups])
    if len(steps) < 2 or np.isnan(steps).any():
        return False
    usual = float(np.median(steps))
    is_even = np.mean(np.abs(steps - usual) <= usual * within) >= 0.75
    if field.role == "started":
        return bool(is_even) and usual < DAY * 0.9
    counts_up = float(times.min()) <= usual * 1.01 and all(
        (np.diff(times[rows]) >= 0).all() for rows in table.groups
    )
    return bool(is_even) and counts_up


def _times(table: Table, field: Field) -> Floats | None:
    if field.role == "started":
        return table.started
    if field.role or field.name not in _TICKS or not field.is_numeric:
        return None
    try:
        return table.numbers.read(field.column)[0]
    except RbstatsError:
        return None


def _part_by_settings(table: Table, against: str) -> None:
    """Run 1 at 4 threads is not run 1 at 8, and no process outlives its commit."""
    if "run" not in table.roles:
        commits = [f.label for f in table.fields if f.role == "commit" and table.varies(f)]
        if commits and not against:
            table.part_runs_by(commits)
        return
    roles = ("setting", "commit", "seed", "block")
    settings = [f.label for f in table.fields if f.role in roles and table.varies(f)]
    if not settings:
        return
    finer = table.grouped([*table.keys, *settings])
    restarts = any(rows[-1] - rows[0] >= len(rows) for rows in table.groups)
    is_in_stretches = all(rows[-1] - rows[0] < len(rows) for rows in finer)
    is_one_each = len(finer) == len(table.sheet)
    if (is_one_each and not against) or (restarts and is_in_stretches and not is_one_each):
        table.part_runs_by(settings)


def _summary_fields(table: Table) -> list[Field]:
    """What no single request has: a rate, a percentile, or a count of requests."""
    return [
        field
        for field in table.fields
        if (field.is_statistic or field.is_rate or field.role == "requests") and field.is_numeric
        if not field.words & {"bytes", "kb", "mb", "download", "upload"}  # curl has those of each.
    ]


def _sums_up(table: Table, against: str) -> bool:
    fields, timing = _summary_fields(table), next(iter(table.timings), None)
    if timing and (table.hints.unit and table.hints.unit.is_rate and timing.any_unit is None):
        return True
    if timing and any(unit.is_rate for unit in (table.row_units(timing) or {}).values()):
        return True
    if timing and (against or "run" in table.roles) and not _has_a_row_each(table):
        # A request's row may repeat its run's figures, or have a rate of its own, as curl's does.
        is_request = timing.is_latency or timing.stated or table.http_status is not None
        fields = [f for f in fields if table.varies(f) and (f.is_statistic or not is_request)]
    return bool(fields)


def _summaries(table: Table, against: str) -> list[Run]:
    """Rows that sum up are runs, unless they are the minutes or the endpoints of one."""
    _name_the_benchmarks(table)
    against = against and (_against_runs(table) or ("" if "benchmark" in table.keys else against))
    if _has_a_row_each(table) or not (against or "run" in table.roles):
        _doubt_that_rows_are_runs(table)
        return per_run.runs(table)
    finding = f"Rows were averaged as parts of one run, as {against or 'they share a run number'}."
    remedy = f"If each comes from a fresh process, pass {option('rows', 'runs')}."
    table.notes.append(Note("rows-assumed", finding, remedy))
    for field in table.fields:
        is_metric = field.role in ("", "requests", "size") and field.is_numeric
        is_used = is_metric or field.role in ("started", *FAILURE_ROLES)
        if not is_used and table.varies(field):
            table.set_aside(field, "varies among the rows of a run, and was not used", "")
    return per_run.runs(table, table.groups)


def _doubt_that_rows_are_runs(table: Table) -> None:
    most = max(map(len, table.groups))
    if "commit" in table.roles or (_is_daily(table) and "benchmark" in table.roles):
        return
    if _is_daily(table):
        finding = "each day's row was read as a run, but one process may span them"
    elif most > MOST_RUNS:
        finding = f"each row was read as a run, though there are over {MOST_RUNS}"
    elif most > 1 and any(_ticks_evenly(table, field, within=0.5) for field in table.fields):
        # A monitor that sleeps between samples keeps the same rough pace as a loop of runs.
        finding = "each row was read as a run, though they follow as one process's samples do"
    else:
        return
    table.doubt(finding, option("rows", "runs"))


def _name_the_benchmarks(table: Table, *, any_text: bool = False) -> None:
    """Rows that sum up different endpoints or tests are matched by name, and never pooled."""
    if "benchmark" in table.roles:
        return
    for field in table.fields:
        is_text = any_text and not field.role and not field.is_numeric
        # `run 1` and `run 2` are no more than numbers.
        has_names = len({re.sub(r"\d+", "", cell) for cell in field.column.sample}) > 1
        if (field.role in ("endpoint", "name") or is_text) and has_names and table.varies(field):
            table.labels["benchmark"] = field.column
            table.part_runs_by(["benchmark"])
            return


def _is_daily(table: Table) -> bool:
    """Whether the dates are those of different days."""
    if table.started is None:
        return False
    steps = np.diff(np.unique(table.started[~np.isnan(table.started)]))
    return bool(len(steps)) and float(np.median(steps)) >= DAY * 0.9


def _is_a_history(table: Table) -> bool:
    """Whether most rows are the only result of their benchmark at their commit, or on their day."""
    if "run" in table.roles:
        return False
    points = [table.roles["started"].label] if _is_daily(table) else []
    if not points and not any(
        table.labels[f.label].sample[1:] for f in table.fields if f.role == "commit"
    ):
        return False
    names = [field.label for field in table.fields if field.role == "name"]
    if len(table.grouped([*table.keys, *points, *names])) <= len(table.sheet) * 0.6:
        return False
    _name_the_benchmarks(table)
    return True


def _doubt_repeated_runs(table: Table, against: str) -> None:
    """Run numbers that start again suggest a setting by which the runs should be told apart."""
    if "run" not in table.roles or against or max(map(len, table.groups)) > MOST_RUNS:
        return
    for field in table.fields:
        if not field.is_in_seconds and not field.is_timing and table.varies(field):
            column = table.labels[field.label]
            stretches = 1 + np.count_nonzero(np.diff(column.codes))
            is_one_each = len(table.grouped([*table.keys, field.label])) == len(table.sheet)
            is_name = field.role == "name" or not (field.role or field.is_numeric)
            if is_one_each and (
                stretches <= len(table.sheet) / 2 or is_name or _is_a_size(table, field)
            ):
                table.doubt(
                    f"rows with one run number, but different values of {excerpt(field.heading)}, "
                    "were read as the requests of one run",
                    {"benchmark": field.heading},
                    option("rows", "requests"),
                )
                return


def _is_a_size(table: Table, field: Field) -> bool:
    """Whether every run has the same few numbers, such as 10, 100 and 1000, which count no rows."""
    cells = field.column.sample
    if field.role or field.part or len(cells) > min(map(len, table.groups)):
        return False
    return all(map(str.isdecimal, cells)) and max(map(float, cells), default=0) > len(cells)
