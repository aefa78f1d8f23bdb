"""k6: the points of ``--out json`` and ``--out csv``, and its summary as JSON."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.metrics import percentile_name
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Measured, Measurement, Origin, Outcome, Run, Tally
from rbstats.model.units import REQUEST_RATE, Floats
from rbstats.phrases import excerpt
from rbstats.read.dates import moment_in
from rbstats.read.formats.content import (
    AGAIN,
    TOO_LARGE,
    Content,
    Format,
    check_range,
    number,
    shaped,
)
from rbstats.read.formats.logs.endpoints import endpoint_of
from rbstats.read.formats.tools.load_test import summary_run, was_paced
from rbstats.read.formats.tools.tool_csv import ToolCsv, csv_format

_DURATION = "http_req_duration"
_ITERATION, _RECEIVED = "iteration_duration", "data_received"
_WANTED = (_DURATION, _ITERATION, _RECEIVED, "checks", "vus", "vus_max", "dropped_iterations")
_TAGS = ("group", "name", "url", "method", "scenario", "status", "check")
_HEADINGS = ["metric_name", "timestamp", "metric_value", "check"]
_NOT_THE_TEST = ("::setup", "::teardown")
_STATISTICS = {"avg": "mean", "med": "p50", "min": "p0", "max": "p100"}
_ADVICE = "For each request, record with k6 run --out json=FILE."
_NO_REQUESTS = f"k6 made no HTTP request: there is no {_DURATION}. Check the test's script."


class _Point(NamedTuple):
    line: int
    metric: str
    time: str
    value: float
    tags: dict[str, Any]


def _run_of_points(points: Iterable[_Point]) -> Run:
    by_metric: dict[str, list[_Point]] = {metric: [] for metric in _WANTED}
    for point in points:
        if not str(point.tags.get("group")).startswith(_NOT_THE_TEST):
            by_metric[point.metric].append(point)
    if not by_metric[_DURATION]:
        raise InputError(_NO_REQUESTS)
    requests = _requests(by_metric[_DURATION])
    assert requests.status is not None and requests.clock is not None
    users, received = _values(by_metric["vus"]), _values(by_metric[_RECEIVED]).sum()
    dropped = int(_values(by_metric["dropped_iterations"]).sum())
    in_flight = requests.latency.sum() / (requests.span() or np.inf)
    # One bad answer fails several checks, and one that is a failure by its status counts as that.
    checks = Counter(str(p.tags.get("check")) for p in by_metric["checks"] if not p.value)
    failed = int(((requests.status == NO_ANSWER) | (requests.status >= 500)).sum())
    turned_down = min(max(checks.values(), default=0), len(requests)) - failed
    return Run(
        labels=_load(_values(by_metric["vus_max"]).tolist()),
        findings=(*_dropped(dropped), *_hung(by_metric)),
        measured=Measured(
            requests=requests.by_start(),
            fixed_rate=bool(dropped or not len(users) or was_paced(in_flight, users.max())),
        ),
        outcome=Outcome(
            tally=Tally(0, failed_checks=turned_down) if turned_down > 0 else None,
            answer_size=float(received) / len(requests) or None,
        ),
        origin=Origin(
            started=float(requests.clock.min()),
            read_as=f"a point of {_DURATION} (ms) is a request; status from its tags",
        ),
    )


def _requests(points: Sequence[_Point]) -> Requests:
    latency, ends = _values(points) / 1000, np.array([_moment(point) for point in points])
    tags = {
        "endpoint": [_endpoint(point.tags) for point in points],
        "scenario": [str(point.tags.get("scenario", "")) for point in points],
    }
    if len(set(tags["scenario"])) < 2:
        del tags["scenario"]
    clock = ends - latency  # k6 stamps a request when it ends.
    is_coarse = bool((ends == ends.round()).all())  # Whole seconds give no order or throughput.
    return Requests(
        latency,
        start=None if is_coarse else np.round(clock - clock.min(), 6),
        status=np.array([_status(point) for point in points], dtype=np.int16),
        tags={name: np.array(each, dtype=object) for name, each in tags.items() if any(each)},
        clock=clock,
    )


def _values(points: Sequence[_Point]) -> Floats:
    values = np.array([point.value for point in points], dtype=np.float64)
    return check_range(values, lambda index: f"line {points[index].line}")


def _moment(point: _Point) -> float:
    """K6_CSV_TIME_FORMAT allows a date, or Unix time in s, ms, us or ns."""
    if (moment := moment_in(point.time)) is None:
        raise InputError(f"line {point.line}: {excerpt(point.time)} is not a time. {AGAIN}")
    return moment


def _status(point: _Point) -> int:
    if not re.fullmatch(r"0|[1-9]\d\d", status := str(point.tags.get("status"))):
        raise InputError(
            f"line {point.line}: the request has no readable status. Record it again, with status "
            "among k6's system tags."
        )
    return int(status)


def _endpoint(tags: dict[str, Any]) -> str:
    """The name that the script gave a request, which is otherwise its URL."""
    name = str(tags.get("name") or tags.get("url") or "")
    return endpoint_of(str(tags.get("method", "")), name) if "://" in name else name


def _load(users: Sequence[float]) -> dict[str, str]:
    """At an arrival rate, k6 adds users as the server slows. Such a number is no setting."""
    return {"concurrency": f"{users[0]:.0f}"} if len(set(users)) == 1 and users[0] else {}


def _dropped(count: int) -> tuple[Finding, ...]:
    return (Finding("unfinished-requests/k6-dropped", count=count),) if count else ()


def _hung(by_metric: dict[str, list[_Point]]) -> Iterator[Finding]:
    """An iteration that k6 interrupts has its bytes counted, but no duration and no last request.

    That is also how a test ends without a graceful stop. It hung only if it had taken longer than
    any that finished: after the last answer, or in the users' time that no iteration accounts for.
    """
    finished, users = _values(by_metric[_ITERATION]) / 1000, _values(by_metric["vus"])
    if (count := len(by_metric[_RECEIVED]) - len(finished)) <= 0 or not len(users):
        return
    longest = finished.max(initial=0)
    waited = _moment(by_metric[_RECEIVED][-1]) - _moment(by_metric[_DURATION][-1])
    unaccounted = users.sum() - finished.sum()  # k6 counts its users once a second.
    if waited > longest + 1 or unaccounted > count * longest + users.max():
        yield Finding("unfinished-requests/k6-interrupted", count=count)


class _Data(msgspec.Struct):
    time: str = ""
    value: float = float("nan")
    tags: dict[str, Any] | None = None


class _Line(msgspec.Struct):
    type: str
    metric: str
    data: _Data


def _has_points(content: Content) -> bool:
    return content.has("metric", "data") and content.first_object.get("type") in ("Metric", "Point")


def _json_points(content: Content) -> Iterator[_Point]:
    """Nine lines in ten are of other metrics, and are not decoded."""
    decode = msgspec.json.Decoder(_Line).decode
    is_wanted = re.compile(f'"metric": ?"(?:{"|".join(_WANTED)})"').search
    for line_number, text in enumerate(content.lines(), 1):
        if is_wanted(text) or (text.strip() and not text.rstrip().endswith("}")):
            try:
                line = decode(text)
            except (msgspec.DecodeError, RecursionError, *TOO_LARGE):
                raise InputError(f"line {line_number}: this is not a point. {AGAIN}") from None
            if line.type == "Point" and line.metric in _WANTED:
                data = line.data
                yield _Point(line_number, line.metric, data.time, data.value, data.tags or {})


def _read_json(content: Content) -> Iterator[Run]:
    yield _run_of_points(_json_points(content))


def _read_csv(table: ToolCsv) -> Iterator[Run]:
    names = table["metric_name"].cells
    table = table.take([row for row, name in enumerate(names) if name in _WANTED])
    metrics, times = table["metric_name"].cells, table["timestamp"].cells
    values = table.numbers("metric_value").tolist()
    tags = {name: table[name].cells for name in _TAGS if name in table}
    yield _run_of_points(
        _Point(line, metrics[row], times[row], values[row], {k: v[row] for k, v in tags.items()})
        for row, line in enumerate(table.sheet.positions)
    )


def _is_a_summary(content: Content) -> bool:
    return content.has(f"metrics.{_DURATION}") or content.has(f"metrics.{_ITERATION}")


def _read_summary(content: Content) -> Iterator[Run]:
    for document in shaped(content.json_items, list[dict[str, Any]]):
        metrics = shaped(document.get("metrics"), dict[str, dict[str, Any]], "metrics")
        # handleSummary nests under "values" what --summary-export writes flat.
        flat = {name: each.get("values", each) for name, each in metrics.items()}
        yield _summary_run(shaped(flat, dict[str, dict[str, Any]], "metrics"))


def _summary_run(metrics: dict[str, dict[str, Any]]) -> Run:
    def figure(metric: str, key: str) -> float:
        return number(metrics[metric].get(key), f"metrics.{metric}.{key}")

    def optional(metric: str, key: str) -> float:
        return figure(metric, key) if metric in metrics else 0.0

    if _DURATION not in metrics or not (requests := int(optional("http_reqs", "count"))):
        raise InputError(_NO_REQUESTS)
    recorded = {"throughput": Measurement(figure("http_reqs", "rate"), REQUEST_RATE)}
    for key in metrics[_DURATION]:
        if name := _statistic(key):
            recorded[name] = Measurement(figure(_DURATION, key) / 1000)
    in_flight = recorded["throughput"].value * recorded.get("mean", Measurement(0)).value
    users, dropped = optional("vus", "max"), int(optional("dropped_iterations", "count"))
    failed = int(optional("http_req_failed", "passes"))  # What "passes" is the test for failure.
    turned_down = max(min(int(optional("checks", "fails")), requests) - failed, 0)
    counts_failures = "http_req_failed" in metrics or turned_down  # Only since k6 0.31.
    outcome = Outcome(
        tally=Tally(requests, failed, failed_checks=turned_down) if counts_failures else None,
        answer_size=optional(_RECEIVED, "count") / requests or None,
    )
    is_paced = bool(dropped or not users or was_paced(in_flight, users))
    run = summary_run(recorded, outcome, *_dropped(dropped), fixed_rate=is_paced)
    return run.with_labels(_load([optional("vus_max", key) for key in ("min", "max")]))


def _statistic(key: str) -> str | None:
    level = re.fullmatch(r"p\((\d{1,2}(?:\.\d{1,6})?)\)", key)
    return percentile_name(float(level[1])) if level else _STATISTICS.get(key)


FORMATS = (  # From the fullest to the least.
    Format("k6", "k6 JSON", _has_points, _read_json),
    csv_format("k6-csv", "k6 CSV", _HEADINGS, _read_csv),
    Format("k6-summary", "k6 summary", _is_a_summary, _read_summary, _ADVICE),
)


def written_again(runs: Sequence[Run]) -> list[Run]:
    """The runs that a fuller file among these holds too: k6 can write all three at once.

    k6 times to the nanosecond, so two tests do not share their fastest or their slowest request.
    """
    seen: dict[tuple[str, int], str] = {}
    again = []
    for name in (each.name for each in FORMATS):
        for run in (run for run in runs if run.origin.format == name):
            measurements = {metric: run.measurement(metric) for metric in ("p0", "p100")}
            marks = [(metric, round(x.value * 1e9)) for metric, x in measurements.items() if x]
            if {seen.setdefault(mark, name) for mark in marks if mark[1]} - {name}:
                again.append(run)
    return again
