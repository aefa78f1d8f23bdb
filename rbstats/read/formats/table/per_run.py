"""Tables whose rows sum up runs, or stretches of one run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from rbstats.model.findings import Finding
from rbstats.model.metrics import TIMING_NAMES
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run, Tally
from rbstats.model.units import COUNT, REQUEST_RATE, SECONDS, Floats, direction_of
from rbstats.phrases import excerpt, listing
from rbstats.read.formats.fields import not_a_measurement
from rbstats.read.formats.table.cells import Rows
from rbstats.read.formats.table.columns import statuses
from rbstats.read.formats.table.dates import TIME_OF_DAY, looks_like_a_date
from rbstats.read.formats.table.failures import FAILURE_ROLES, Failures, read_failures
from rbstats.read.formats.table.headings import Field
from rbstats.read.formats.table.numbers import looks_like_a_timing
from rbstats.read.formats.table.table import Table
from rbstats.read.formats.timed import mean_size, metric_for

_HOUR = 3600
_USUAL_LENGTHS = (10, 15, 20, 30, 60, 120, 180, 300, 600)
_STEADY = 0.005  # A tool that stops by the clock, or keeps to a rate, is closer than this.
# A long table has a run in every row, and most rows end alike.
_shared_outcome, _shared_origin = lru_cache(Outcome), lru_cache(Origin)


@dataclass(frozen=True)
class _Metric:
    name: str
    values: Floats
    unit: str
    field: Field


def runs(table: Table, groups: Sequence[Rows] | None = None) -> list[Run]:
    """A run for each row; or for each of the ``groups``, with the mean of its rows."""
    requests = table.quantity(table.roles["requests"])[0] if "requests" in table.roles else None
    metrics = _metrics(table, requests)
    http = table.http_status
    failures = read_failures(table, http, requests)
    status = statuses(table.sheet, http.column) if http else None
    sizes = table.answer_sizes() if _is_size_of_an_answer(table) else None
    names = list(table.labels) if groups is None else table.constant_labels([])
    row_is = "a run" if groups is None else "a stretch of a run"
    read_as = f"a row is {row_is}; {_sources(table, metrics)}"
    inferred = not (table.hints.rows or ("run" in table.roles and groups is None))
    inferred |= any(note.code == "column-unused" for note in table.notes)
    guessed = (Finding("read-as", how=read_as),) if inferred else ()
    cells = [(name, table.labels[name].cells) for name in names]
    means = [(metric.name, metric.unit, _means(metric.values, groups)) for metric in metrics]
    found = []
    for index, rows in enumerate(
        np.arange(len(table.sheet))[:, None] if groups is None else groups
    ):
        first = index if groups is None else int(rows[0])
        labels = {name: column[first] for name, column in cells}
        recorded = {
            name: Reading(values[index], unit)
            for name, unit, values in means
            if not math.isnan(values[index])
        }
        run = Run(
            id=labels.get("run", ""),
            labels=labels,
            measured=Measured(recorded=recorded),
            outcome=_outcome(labels, failures, rows, requests, mean_size(sizes, rows)),
            origin=_shared_origin(started=table.started_at(first), read_as=read_as),
            findings=guessed,
        )
        found.append(run if status is None else _answered(run, status[rows].tolist()))
    return found


def _means(values: Floats, groups: Sequence[Rows] | None) -> list[float]:
    """Each run's mean of its known values, or NaN."""
    if groups is None:
        return list(values.tolist())
    known = (values[rows][~np.isnan(values[rows])].tolist() for rows in groups)
    return [sum(each) / len(each) if each else math.nan for each in known]


def _sources(table: Table, metrics: list[_Metric]) -> str:
    directed = [metric for metric in metrics if direction_of(metric.unit)] or metrics
    failures = [field.heading for field in table.fields if field.role in FAILURE_ROLES]
    measured = listing(dict.fromkeys(metric.field.heading for metric in directed), 4)
    return f"metrics from {measured}; " + (
        f"failures from {listing(failures, 3)}" if failures else "no status"
    )


def _is_size_of_an_answer(table: Table) -> bool:
    """Of a whole run, `bytes` could be anything."""
    field = table.roles.get("size")
    return bool(field and (field.stated or field.words & {"response", "answer", "content", "body"}))


def _metrics(table: Table, requests: Floats | None) -> list[_Metric]:
    lengths = _test_lengths(table)
    metrics: list[_Metric] = []
    for field in table.fields:
        if field in lengths:
            table.set_aside(field, "was read as the length of the test, and is not compared")
            continue
        for metric in _metrics_of(table, field):
            is_taken = any(metric.name == other.name for other in metrics)
            metrics.append(
                _Metric(field.heading, metric.values, metric.unit, field) if is_taken else metric
            )
    if not metrics:
        raise table.no_timing("no column holds a measurement")
    metrics += _rate_from_count(table, metrics, requests)
    _doubt_a_missing_timing(table, metrics)
    _doubt_what_decides(table, metrics)
    return metrics


def _test_lengths(table: Table) -> list[Field]:
    """Beside a latency, `duration`, `elapsed` and `time` say how long the test took."""
    timings = [f for f in table.timings if not f.stated and not f.is_latency and f.is_numeric]
    if table.timings and table.timings[0].stated:
        return [field for field in timings if field.name in TIMING_NAMES]
    latencies = [field for field in table.fields if field.is_latency and field.is_numeric]
    # A rate decides in place of the time, unless some run lacks it.
    gappy = [f for f in table.fields if f.is_rate and f.is_numeric and "" in f.column.distinct]
    rates = [field for field in table.fields if field.is_rate and field.name != "throughput"]
    if not (latencies or gappy or [field for field in rates if field not in table.timings]):
        return []
    return [
        field
        for field in timings
        if field.name in TIMING_NAMES or "test" in field.words
        # A run of one request has a time, which is also its mean.
        if not any(field.column.cells == other.column.cells for other in latencies)
    ]


def _metrics_of(table: Table, field: Field) -> list[_Metric]:
    if field in table.timings and (units := table.row_units(field)):
        values = table.in_row_units(table.numbers.read(field.column)[0], units)
        table.count_empty(field, values)
        bases = table.roles["unit"].column.mapped(lambda c: c in units and units[c].base, object)
        return [
            _Metric(metric_for(base), np.where(bases == base, values, np.nan), base, field)
            for base in dict.fromkeys(unit.base for unit in units.values())
        ]
    if field in table.timings or _is_unitless_timing(field):
        values, unit = table.timing(field)
    elif _is_a_quantity(field):
        values, unit = table.quantity(field)
    else:
        _refuse_an_unread_timing(table, field)
        return []
    name = field.name
    usual = [f for f in table.timings if f.name in (*TIMING_NAMES, "value", "")]
    if (field.stated and name == "latency") or name == "time" or [field] == usual:
        name = metric_for(unit.base) if unit.base != "B" or name == "value" else "time"
    return [_Metric(name or field.heading, values, unit.base, field)]


def _is_a_quantity(field: Field) -> bool:
    if field.role in ("errors", "success"):  # As a rate, more errors would be better.
        return field.any_unit is None and field.is_numeric and field.role == "errors"
    return field.role in ("", "requests", "size") and field.is_numeric


def _is_unitless_timing(field: Field) -> bool:
    if field.role or field.any_unit is not None or not field.is_numeric:
        return False
    is_part = field.part in ("db", "view") or (
        field.part == "gc"
        and any("." in cell.rstrip("0").rstrip(".") for cell in field.column.sample)
    )
    return (
        is_part or field.is_statistic or field.is_named_as_a_time or field.name in ("sd", "startup")
    )


def _refuse_an_unread_timing(table: Table, field: Field) -> None:
    """A timing that became a label would leave some other column to decide."""
    if field.role or not (field.is_named_as_a_time or field.is_statistic or field.is_rate):
        return
    if any(character.isdigit() for cell in field.column.sample for character in cell[:2]):
        cell = next(c for c in field.column.distinct if c and not looks_like_a_timing(c))
        raise not_a_measurement(table.sheet.place(field.column.first(cell), field.column), cell)


def _rate_from_count(
    table: Table, metrics: list[_Metric], requests: Floats | None
) -> list[_Metric]:
    """How much was done in a time. Where each run did the same, the time alone says it."""
    times = [m for m in metrics if m.field in table.timings and m.unit == SECONDS]
    has_speed = any(m.field.is_latency or direction_of(m.unit) == "higher" for m in metrics)
    if requests is None or not times or has_speed or times[0].field.stated:
        return []
    seconds = times[0].values
    if len(requests) > 1 and np.nanmin(requests) == np.nanmax(requests) and not _is_steady(seconds):
        return []
    rate = requests / np.where(seconds > 0, seconds, np.nan)
    return [_Metric("throughput", rate, REQUEST_RATE, table.roles["requests"])]


def _doubt_what_decides(table: Table, metrics: list[_Metric]) -> None:
    """A figure that the load test fixed is the same on both sides, and so would pass any gate."""
    by_name = {metric.name: metric for metric in metrics}
    leader = by_name.get("throughput") or by_name.get("time")
    if leader is None or leader.field.stated or leader.field.is_latency:
        return
    rivals = [
        metric
        for metric in metrics
        if metric is not leader and not metric.field.role and not _is_steady(metric.values)
        if (
            metric.field.is_latency
            if leader.name == "throughput"
            else metric.unit in (SECONDS, COUNT) or direction_of(metric.unit) == "higher"
        )
    ]
    heading, cells = leader.field.heading, leader.field.column.sample
    could_be_a_clock = leader.field.name == "time" and np.nanmin(leader.values) >= _HOUR
    if rivals and could_be_a_clock and all(map(TIME_OF_DAY.fullmatch, cells)):
        finding = f"{excerpt(heading)} was read as a duration, but could be the time of day"
        table.doubt(finding, {"clock": heading}, {"latency": heading})
    is_fixed = (_is_steady if leader.name == "throughput" else _could_be_set)(leader.values)
    if rivals and is_fixed and len(leader.values) > 2:
        role = "latency" if leader.name == "time" else "throughput"
        table.doubt(
            f"{excerpt(heading)} hardly changes from run to run, so the test may have fixed it",
            {"label": heading},
            {role: heading},
        )


def _doubt_a_missing_timing(table: Table, metrics: list[_Metric]) -> None:
    """Where no column is the timing, the memory or a part must not quietly decide for it."""
    if any(m.field in table.timings or m.field.is_latency or m.field.is_rate for m in metrics):
        return
    dated = [
        field.heading
        for field in table.fields
        if field.role in ("label", "started") and not field.stated
        if any(":" in cell and looks_like_a_date(cell) for cell in field.column.sample[:1])
    ]
    if len(dated) > 1:
        table.doubt(
            f"the time between {listing(dated)} is not compared, unless you add a column for it",
            {"label": dated[-1]},
        )
    unread = [
        field
        for field in table.fields
        if field.role in ("label", "started") and not field.stated and len(field.column.sample) > 1
        if replace(field, role="").is_timing
        and not any(map(looks_like_a_date, field.column.sample))
    ]
    deciding = [m for m in metrics if m.unit == SECONDS or m.field.part]
    if len(deciding) == 1:
        unread += [
            m.field for m in metrics if m.unit == COUNT and not (m.field.role or m.field.part)
        ]
    if unread:
        heading = unread[0].heading
        finding = f"no column was read as the timing, but {excerpt(heading)} could be"
        table.doubt(finding, {"latency": heading}, {"label": heading})


def _is_steady(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return not len(known) or bool(np.ptp(known) <= _STEADY * abs(known.min()))


def _could_be_set(seconds: Floats) -> bool:
    """Tests are set to last whole seconds, and overrun while their last requests finish."""
    least, most = float(np.nanmin(seconds)), float(np.nanmax(seconds))
    is_whole = least > 0.99 and abs(least - round(least)) <= _STEADY * least
    return (is_whole and _is_steady(seconds)) or any(
        0.98 * length <= least and most <= 1.1 * length for length in _USUAL_LENGTHS
    )


def _outcome(
    labels: dict[str, str],
    failures: Failures,
    rows: Rows,
    requests: Floats | None,
    answer_size: float | None,
) -> Outcome:
    succeeded, failure, tally, share = None, "", None, None
    if failures.ended_badly is not None and failures.why is not None:
        failure = next(filter(None, map(failures.why.get, rows.tolist())), "")
        succeeded = not failure
    if failures.count is not None:
        failed, total = (
            int(failures.count[rows].sum()),
            0 if requests is None else int(np.nansum(requests[rows])),
        )
        if failed or total:
            tally = Tally(total, possible_5xx=failed)
        else:
            share = 0.0
    if failures.share is not None and not np.isnan(failures.share[rows]).all():
        share = float(np.nanmean(failures.share[rows]))
    return _shared_outcome(
        tally=tally,
        succeeded=succeeded,
        failure=failure,
        failed_share=share,
        answer_size=answer_size,
        checksum=labels.get("checksum") or None,
        workload=labels.get("benchmark", ""),
    )


def _answered(run: Run, codes: list[int]) -> Run:
    status = NO_ANSWER if NO_ANSWER in codes else max(codes)
    if set(run.measured.recorded) == {"time"}:
        latency = np.array([run.measured.recorded["time"].value])
        return run.with_measured(requests=Requests(latency, status=np.array([status], np.int16)))
    if status >= 500 or status == NO_ANSWER:
        return run.with_outcome(
            tally=Tally(1, transport=int(not status), http_5xx=int(status >= 500))
        )
    run = run.with_outcome(statuses={str(code): codes.count(code) for code in set(codes)})
    if run.outcome.succeeded is False:
        return run
    return run.with_outcome(
        succeeded=status < 400, failure="" if status < 400 else f"status {status}"
    )
