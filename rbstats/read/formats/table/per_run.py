"""Tables whose rows sum up runs, or stretches of one run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.metrics import PARTS, TIMING_NAMES
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Measured, Outcome, Reading, Run, Tally
from rbstats.model.units import BYTE_RATE, REQUEST_RATE, SECONDS, Floats, direction_of
from rbstats.phrases import listing
from rbstats.read.dates import TIME_OF_DAY, looks_like_a_date
from rbstats.read.formats.table.cells import Rows
from rbstats.read.formats.table.columns import statuses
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
from rbstats.read.formats.table.table import Table
from rbstats.read.formats.timed import mean_size, metric_for

_Metrics = dict[str, tuple[Floats, str, Field]]  # By name: the values, their unit and their column.

_USUAL_LENGTHS = (10, 15, 20, 30, 60, 120, 180, 300, 600)
_shared_outcome = lru_cache(Outcome)  # A long table has a run in every row, and most end alike.


def runs(table: Table, groups: Sequence[Rows] | None = None) -> list[Run]:
    """A run for each row; or for each of the ``groups``, with the mean of its rows."""
    requests = table.read(table.roles["requests"]) if "requests" in table.roles else None
    metrics, http, size = _metrics(table, requests), table.http_status, table.roles.get("size")
    failures = Failures(table, http, requests)
    status = statuses(table.sheet, http.column) if http else None
    # Of a whole run, `bytes` could be anything.
    is_of_answers = size and (size.stated or size.words & {"response", "answer", "content", "body"})
    sizes = table.read(size) if size and is_of_answers else None
    names = list(table.labels) if groups is None else table.constant_labels([])
    for field in table.having("text", "label", "setting", "endpoint"):
        if field.label not in names:
            table.note(Finding("column-unused/varies", column=field.heading))
    how = f"a row is a {'stretch of a ' if groups else ''}run; {_sources(table, metrics)}"
    if not (table.hints.rows or ("run" in table.roles and groups is None)):
        table.note(Finding("read-as", how=how))
    cells = [(name, table.labels[name].cells) for name in names]
    means = [(name, unit, _means(values, groups)) for name, (values, unit, _) in metrics.items()]
    found, findings = [], tuple(table.findings)
    for at, rows in enumerate(groups or np.arange(len(table.sheet))[:, None]):
        first = int(rows[0]) if groups else at
        labels = {name: column[first] for name, column in cells}
        recorded = {name: Reading(v[at], unit) for name, unit, v in means if not math.isnan(v[at])}
        run = Run(
            id=labels.get("run", ""),
            labels=labels,
            measured=Measured(recorded=recorded),
            outcome=_shared_outcome(
                answer_size=mean_size(sizes, rows),
                checksum=labels.get("checksum") or None,
                workload=labels.get("benchmark", ""),
                **failures.of_a_run(rows),
            ),
            origin=table.origin(labels, first, how),
            findings=findings,
        )
        found.append(run if status is None else _answered(run, status[rows].tolist()))
    return found


def _means(values: Floats, groups: Sequence[Rows] | None) -> list[float]:
    """Each run's mean of its known values, or NaN."""
    if groups is None:
        return list(values.tolist())
    known = (values[rows][~np.isnan(values[rows])].tolist() for rows in groups)
    return [sum(each) / len(each) if each else math.nan for each in known]


def _sources(table: Table, metrics: _Metrics) -> str:
    directed = [field for _, unit, field in metrics.values() if direction_of(unit)]
    measured = dict.fromkeys(field.heading for field in directed or table.having(*MEASURED))
    failures = [field.heading for field in table.having(*FAILURES)]
    told = f"failures from {listing(failures, 3)}" if failures else "no status"
    return f"metrics from {listing(measured, 4)}; {told}"


def _metrics(table: Table, requests: Floats | None) -> _Metrics:
    lengths = _test_lengths(table)
    table.findings += (Finding("column-unused/length", column=field.typed) for field in lengths)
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
    metrics: _Metrics = {}
    for field in sorted(fields, key=lambda field: field is not leader):
        decides = (field is leader and not rates) or (is_bare and field.role in TIMES)
        is_a_count = field.name == "gc" and all(map(str.isdecimal, field.column.sample))
        own = replace(field, role="number") if is_a_count else field
        values, unit = table.measure(own, decides=decides)
        is_the_one = field in usual and (field.stated or field.name == "time" or usual == [field])
        name = metric_for(unit.base) if is_the_one else field.name
        metrics[name if name and name not in metrics else field.heading] = values, unit.base, field
    if requests is not None and leader and not table.having("latency", "statistic", "throughput"):
        seconds, base, _ = next(iter(metrics.values()))
        # Where each run did the same, the time alone says how quickly.
        is_same_work = len(requests) > 1 and np.nanmin(requests) == np.nanmax(requests)
        if base == SECONDS and (not is_same_work or table.is_steady(leader)):
            rate = requests / np.where(seconds > 0, seconds, np.nan)
            return metrics | {"throughput": (rate, REQUEST_RATE, table.roles["requests"])}
    _doubt_what_decides(table, leader)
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


def _doubt_what_decides(table: Table, leader: Field | None) -> None:
    """What the test set is the same on both sides, and so would pass any gate."""

    def moving(*roles: str) -> list[Field]:
        fields = (f for f in table.having(*roles) if f.role != "number" or not _is_usage(f))
        return [field for field in fields if field is not leader and not table.is_steady(field)]

    if not (leader or table.having(*SPEEDS)):
        # Nor may the memory, or one part of the time, decide for want of the timing.
        labels = [f for f in table.having("label", "clock") if not f.stated and f.column.sample[1:]]
        dated = [field for field in labels if looks_like_a_date(field.column.sample[0])]
        unread = [f for f in labels if f not in dated and known_heading(f.heading)[0] in SPEEDS]
        unknown = moving("number", "value") if len(table.having("other_time", *PARTS)) == 1 else []
        for field in [*unread, *dated[1:], *unknown][:1]:
            table.note(Finding("reading-ambiguous/no-timing", column=field.typed))
    if leader is None or leader.stated or len(table.sheet) < 3:
        return
    if leader.role == "throughput" and table.is_steady(leader) and moving("latency", "statistic"):
        table.note(Finding("reading-ambiguous/rate", column=leader.typed))
    rivals = ("number", "value", "time", "other_time", "throughput", "db", "view")
    if leader.role == "time" and _could_be_set(table, leader) and moving(*rivals):
        table.note(Finding("reading-ambiguous/length", column=leader.typed))


def _is_usage(field: Field) -> bool:
    """Whether a number of unknown meaning is plainly what a run used, and not how fast it was."""
    return bool(field.unit or field.words & {"cpu", "mem", "memory", "load", "heap", "gc"})


def _could_be_set(table: Table, field: Field) -> bool:
    """Tests are set to last whole seconds, and overrun while their last requests finish."""
    least, most = np.nanmin(seconds := table.read(field)), np.nanmax(seconds)
    is_a_clock = least >= 3600 and all(map(TIME_OF_DAY.fullmatch, field.column.sample))
    is_whole = least > 0.99 and abs(least / round(least) - 1) < 0.005 and table.is_steady(field)
    is_usual = any(0.98 * length <= least and most <= 1.1 * length for length in _USUAL_LENGTHS)
    return bool(is_a_clock or is_whole or is_usual)


def _answered(run: Run, codes: list[int]) -> Run:
    """A run whose rows have HTTP statuses."""
    status = NO_ANSWER if NO_ANSWER in codes else max(codes)
    if set(run.measured.recorded) == {"time"}:
        latency = np.array([run.measured.recorded["time"].value])
        return run.with_measured(requests=Requests(latency, status=np.array([status], np.int16)))
    if status >= 500 or status == NO_ANSWER:
        tally = Tally(1, transport=int(not status), http_5xx=int(status >= 500))
        return run.with_outcome(tally=tally)
    failure = run.outcome.failure or ("" if status < 400 else f"status {status}")
    counts = {str(code): codes.count(code) for code in set(codes)}
    return run.with_outcome(statuses=counts, succeeded=not failure, failure=failure)
