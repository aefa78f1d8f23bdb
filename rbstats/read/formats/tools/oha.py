"""oha: its summary, printed or as JSON, and its CSV of requests."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

import msgspec

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.metrics import percentile_level
from rbstats.model.requests import Requests
from rbstats.model.run import Measurement, Origin, Run
from rbstats.model.units import REQUEST_RATE
from rbstats.read.formats.content import AGAIN, Content, Count, Figure, Format, shaped, with_keys
from rbstats.read.formats.tools.load_test import in_bytes, outcome_of, summary_run, was_paced
from rbstats.read.formats.tools.printed import (
    COUNT,
    NUMBER,
    Printout,
    as_printed,
    printed_format,
    printed_runs,
    starts_of,
)
from rbstats.read.formats.tools.tool_csv import ToolCsv, csv_format

_OPENING = r"Summary:\s{1,80}Success rate:"
_DEADLINE = "aborted due to deadline"  # How a timed test ends the requests still in flight.
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "sec": 1, "secs": 1, "min": 60, "hr": 3600}
_TIME = rf"{NUMBER}(?![\d.]) (10)? ({'|'.join(_SECONDS)})\b"  # One of its units is "10 sec".
_HEADINGS = ["request-start", "request-duration", "DNS+dialup"]
_ADVICE = "For each request, record with oha --output-format csv."


def _run(
    rate: float,
    latencies: Mapping[str, Measurement],
    statuses: Mapping[str, int],
    errors: Mapping[str, int],
    answer_size: float | None,
) -> Run:
    answered, ended = sum(statuses.values()), sum(errors.values())
    unanswered = ended - errors.get(_DEADLINE, 0)
    outcome = outcome_of(statuses, unanswered=unanswered, answer_size=answer_size)
    if not answered:
        return summary_run({}, outcome)
    if "mean" not in latencies:
        raise InputError(f"summary.average: it is missing. {AGAIN}")
    # oha does not say how many connections it had, or whether -q held them back.
    in_flight = rate * latencies["mean"].value
    users = max(round(in_flight), errors.get(_DEADLINE, 1))
    # Its rate counts the requests that it aborted, which flatters a short test of a slow page.
    is_paced = ended > 0.02 * answered or was_paced(in_flight, users)
    recorded = {"throughput": Measurement(rate, REQUEST_RATE), **latencies}
    run = summary_run(recorded, outcome, fixed_rate=is_paced)
    some_hung = errors.get(_DEADLINE, 0) > 2 * in_flight + 3
    return run.with_findings(Finding("unfinished-requests/oha")) if some_hung else run


class _Summary(msgspec.Struct, rename="camel"):
    requests_per_sec: Figure
    average: Figure | None = None
    slowest: Figure | None = None
    fastest: Figure | None = None
    size_per_request: Count | None = None


class _File(msgspec.Struct, rename="camel"):
    summary: _Summary
    status_code_distribution: dict[str, Count]
    error_distribution: dict[str, Count]
    latency_percentiles: dict[str, Figure | None] = {}


def _read_json(content: Content) -> Iterator[Run]:
    for file in (shaped(document, _File) for document in content.json_items):
        summary = file.summary
        levels = {k: v for k, v in file.latency_percentiles.items() if percentile_level(k)}
        times = {"mean": summary.average, "p0": summary.fastest, **levels, "p100": summary.slowest}
        yield _run(
            summary.requests_per_sec,
            {name: Measurement(time) for name, time in times.items() if time},
            file.status_code_distribution,
            file.error_distribution,
            summary.size_per_request,
        )


def _read_text(text: str) -> list[Run]:
    return printed_runs(text, starts_of(text, _OPENING), _printed_run)


def _printed_run(out: Printout) -> Iterator[Run]:
    out.need("Status code distribution", "")
    answers, _, failures = out.text.partition("Error distribution:")
    counts = Printout(answers, out.line).find_all(rf"\[(\d{{3}})\] {COUNT} responses")
    statuses = {found[1]: int(found[2]) for found in counts}
    errors = {
        found[2].strip(): int(found[1])
        for found in Printout(failures, out.line).find_all(rf"\[{COUNT}\] (.*)")
    }
    success = out.need("Success rate", r"([\d.]+%?|NaN)")[1]
    if statuses and not errors.keys() - {_DEADLINE} and success not in ("100.00%", "1.0000"):
        raise out.damaged("stops before the errors that its success rate counts")
    size = out.find(rf"Size/request: {NUMBER} ([KMG]?)i?B")
    yield _run(
        float(out.need("Requests/sec", NUMBER)[1]),
        _printed_latencies(out) if any(statuses.values()) else {},
        statuses,
        errors,
        in_bytes(*size.groups()) if size else None,
    )


def _printed_latencies(out: Printout) -> dict[str, Measurement]:
    def time(found: re.Match[str]) -> Measurement:
        digits, tens, unit = found.groups()[-3:]
        return as_printed(digits, _SECONDS[unit] * int(tens or 1))

    # --stats-success-breakdown adds the same tables for some of the statuses.
    rows = out.above("(2xx only)").find_all(rf"(\d\d(?:\.\d{{1,6}})?)% in {_TIME}")
    levels = {float(row[1]): time(row) for row in rows}
    levels |= {0.0: time(out.need("Fastest", _TIME)), 100.0: time(out.need("Slowest", _TIME))}
    return {"mean": time(out.need("Average", _TIME)), **out.percentiles(levels)}


def _read_csv(table: ToolCsv) -> Iterator[Run]:
    requests = Requests(
        table.numbers("request-duration"),
        start=table.numbers("request-start"),
        status=table.statuses("status"),
        size=table.sizes("bytes"),
    )
    origin = Origin(read_as="a row is a request; timing from request-duration (s)")
    return table.runs(requests, Run(findings=(Finding("errors-incomplete/oha"),), origin=origin))


FORMATS = (
    printed_format("oha", "oha", re.compile(_OPENING).search, _read_text, _ADVICE),
    Format("oha-json", "oha JSON", with_keys("summary.requestsPerSec"), _read_json, _ADVICE),
    csv_format("oha-csv", "oha CSV", _HEADINGS, _read_csv),
)
