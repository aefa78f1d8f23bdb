"""oha: its summary, printed or as JSON, and its CSV of requests."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from rbstats.model.findings import Finding
from rbstats.model.metrics import percentile_level
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Origin, Reading, Run
from rbstats.model.units import REQUEST_RATE
from rbstats.read.formats.content import Content, Count, Format, number, shaped
from rbstats.read.formats.table.columns import statuses as statuses_in
from rbstats.read.formats.table.delimited import ToolTable
from rbstats.read.formats.table.numbers import Numbers
from rbstats.read.formats.tools.load_test import outcome_of, was_paced
from rbstats.read.formats.tools.printed import (
    COUNT,
    NUMBER,
    Printout,
    printed_format,
    printed_runs,
    starts_of,
)
from rbstats.read.formats.tools.request_table import answer_sizes, runs_of

_OPENING = r"Summary:\s{1,80}Success rate:"
_DEADLINE = "aborted due to deadline"  # How a timed test ends the requests still in flight.
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "sec": 1, "secs": 1, "min": 60, "hr": 3600}
_TIME = rf"{NUMBER}(?![\d.]) (10)? ({'|'.join(_SECONDS)})\b"  # One of its units is "10 sec".
_TABLE = ToolTable("request-start", "request-duration", "DNS+dialup")
_FOR_REQUESTS = "For each request, record with oha --output-format csv."


def _run(
    rate: float,
    latencies: Mapping[str, Reading],
    statuses: Mapping[str, int],
    errors: Mapping[str, int],
    answer_size: float | None,
) -> Run:
    answered, ended = sum(statuses.values()), sum(errors.values())
    unanswered = ended - errors.get(_DEADLINE, 0)
    measured, stuck = Measured(), False
    if answered:
        # oha does not say how many connections it had, or whether -q held them back.
        in_flight = rate * latencies["mean"].value
        users = max(round(in_flight), errors.get(_DEADLINE, 1))
        # Its rate counts the requests that it aborted, which flatters a short test of a slow page.
        is_inflated = ended > 0.02 * answered
        stuck = errors.get(_DEADLINE, 0) > 2 * in_flight + 3
        measured = Measured(
            recorded={"throughput": Reading(rate, REQUEST_RATE), **latencies},
            fixed_rate=is_inflated or was_paced(in_flight, users),
        )
    return Run(
        findings=(Finding("unfinished-requests/oha"),) if stuck else (),
        measured=measured,
        outcome=outcome_of(statuses, unanswered=unanswered, answer_size=answer_size),
        origin=Origin(read_as="each summary is one run; its rate, latencies and statuses"),
    )


class _Summary(msgspec.Struct, rename="camel"):
    requests_per_sec: Any
    average: Any = None
    slowest: Any = None
    fastest: Any = None
    size_per_request: Count | None = None


class _File(msgspec.Struct, rename="camel"):
    summary: _Summary
    status_code_distribution: dict[str, Count]
    error_distribution: dict[str, Count]
    latency_percentiles: dict[str, Any] = {}


def _recognise_json(content: Content) -> bool:
    summary = content.first_object.get("summary")
    return isinstance(summary, dict) and "requestsPerSec" in summary


def _read_json(content: Content) -> Iterator[Run]:
    for document in content.json_items:
        file = shaped(document, _File)
        summary, statuses = file.summary, file.status_code_distribution
        times = {"p0": summary.fastest, **file.latency_percentiles, "p100": summary.slowest}
        times = {k: v for k, v in times.items() if percentile_level(k) is not None and v}
        times = {"mean": summary.average, **times} if any(statuses.values()) else {}
        yield _run(
            number(summary.requests_per_sec, "summary.requestsPerSec"),
            {name: Reading(number(value, f"the {name} latency")) for name, value in times.items()},
            statuses,
            file.error_distribution,
            summary.size_per_request,
        )


def _read_text(text: str) -> list[Run]:
    return printed_runs(text, starts_of(_OPENING, text), _printed_run)


def _printed_run(out: Printout) -> Iterator[Run]:
    out.need("Status code distribution", "Status code distribution:")
    answers, _, failures = out.text.partition("Error distribution:")
    counts = Printout(answers, out.line).find_all(rf"\[(\d{{3}})\] {COUNT} responses")
    statuses = {found[1]: int(found[2]) for found in counts}
    errors = {
        found[2].strip(): int(found[1])
        for found in Printout(failures, out.line).find_all(rf"\[{COUNT}\] (.*)")
    }
    success = out.need("Success rate", r"Success rate: ([\d.]+%?|NaN)")[1]
    if statuses and not errors.keys() - {_DEADLINE} and success not in ("100.00%", "1.0000"):
        raise out.damaged("stops before the errors that its success rate counts")
    size = out.find(rf"Size/request: {NUMBER} ([KMG]i)?B")
    yield _run(
        float(out.need("Requests/sec", f"Requests/sec: {NUMBER}")[1]),
        _printed_latencies(out) if any(statuses.values()) else {},
        statuses,
        errors,
        float(size[1]) * 1024 ** (None, "Ki", "Mi", "Gi").index(size[2]) if size else None,
    )


def _printed_latencies(out: Printout) -> dict[str, Reading]:
    def time(found: re.Match[str]) -> Reading:
        digits, tens, unit = found.groups()[-3:]
        scale = _SECONDS[unit] * int(tens or 1)
        return Reading(float(digits) * scale, rounding=1e-4 * scale)

    # --stats-success-breakdown adds the same tables for some of the statuses.
    whole = Printout(out.text.partition("(2xx only)")[0], out.line)
    levels = {
        float(found[1]): time(found)
        for found in whole.find_all(rf"(\d\d(?:\.\d{{1,6}})?)% in {_TIME}")
    }
    levels[0.0] = time(out.need("Fastest", f"Fastest: {_TIME}"))
    levels[100.0] = time(out.need("Slowest", f"Slowest: {_TIME}"))
    return {"mean": time(out.need("Average", f"Average: {_TIME}")), **out.percentiles(levels)}


def _read_csv(content: Content) -> Iterator[Run]:
    sheet = _TABLE.sheet(content)
    numbers = Numbers(sheet, content.hints.decimal)
    requests = Requests(
        numbers.complete(sheet.column("request-duration")),
        start=numbers.complete(sheet.column("request-start")),
        status=statuses_in(sheet, sheet.column("status")),
        size=answer_sizes(sheet, "bytes", content.hints.decimal),
    )
    read_as = "a row is a request; timing from request-duration (s); status from status"
    blank = Run(findings=(Finding("errors-incomplete/oha"),), origin=Origin(read_as=read_as))
    return runs_of(sheet, requests, blank)


CSV = Format("oha-csv", "oha CSV", _TABLE.recognise, _read_csv)
JSON = Format("oha-json", "oha JSON", _recognise_json, _read_json, _FOR_REQUESTS)
TEXT = printed_format("oha", "oha", re.compile(_OPENING).search, _read_text, _FOR_REQUESTS)
