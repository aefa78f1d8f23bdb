"""ApacheBench: its printed text, its ``-g`` requests and its ``-e`` percentiles."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.labels import as_label
from rbstats.model.metrics import percentile_name
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run, Tally
from rbstats.model.units import MILLISECONDS, REQUEST_RATE
from rbstats.read.formats.content import AGAIN, Content, Format
from rbstats.read.formats.table.delimited import ToolTable
from rbstats.read.formats.table.numbers import Numbers
from rbstats.read.formats.tools.load_test import with_urls
from rbstats.read.formats.tools.printed import (
    COUNT,
    NUMBER,
    Printout,
    printed_format,
    printed_runs,
    starts_by_order,
)
from rbstats.read.formats.tools.request_table import runs_of

_BANNER = "This is ApacheBench"
_PARTS = (
    _BANNER,
    r"^[^\S\n]*+Server Software:",
    r"^[^\S\n]*+Server Hostname:",
    r"^[^\S\n]*+Document Path:",
    r"^[^\S\n]*+Concurrency Level:",
    r"^[^\S\n]*+Complete requests:",
    r"^[^\S\n]*+Requests per second:",
)
_REQUESTS = ToolTable("starttime", "ctime", "dtime", "ttime")
_PERCENTILES = ToolTable("Percentage served", "Time in ms")
_FOR_REQUESTS = (
    "ab -g FILE records each request, but sorted by its timing; for time order use "
    "`rbstats record`, or hey -o csv."
)


def _appears(text: str) -> bool:
    return _BANNER in text or bool(re.search(r"Requests per second:[\s\d.]{1,40}\[#/sec\]", text))


def _read_text(text: str) -> list[Run]:
    return with_urls(printed_runs(text, starts_by_order(text, _PARTS), _with_its_url))


def _with_its_url(out: Printout) -> Iterator[Run]:
    host, port, path = (
        found[1] if (found := out.find(rf"{name}: (\S+)")) else ""
        for name in ("Server Hostname", "Server Port", "Document Path")
    )
    labels = {"url": f"{host}:{port}{path}" if host else path} if path else {}
    yield _text_run(out).with_labels(labels)


def _text_run(out: Printout) -> Run:
    if "Benchmarking" in out.text and not re.search("Server |Concurrency|per second", out.text):
        done = re.search(r"Total of (\d+) requests completed", out.text)
        after = f" after {done[1]} requests" if done else ""
        failure = f"ab gave up{after}, as on a reset or a timeout"
        return Run(outcome=Outcome(succeeded=False, failure=failure))
    rate = out.need("Requests per second", rf"Requests per second: {NUMBER} \[")
    recorded = {"throughput": Reading(float(rate[1]), REQUEST_RATE, 0.01), **_latencies(out)}
    labels = {}
    if concurrency := out.find(r"Concurrency Level: (\S+)"):
        labels["concurrency"] = concurrency[1]
    tally, lengths = _failures(out)
    if tally:  # An excerpt that leaves the counts out may have lost this line too.
        labels["keep_alive"] = as_label("Keep-Alive requests" in out.text)
    bodies = out.find(f"HTML transferred: {COUNT}")
    size = int(bodies[1]) / tally.requests if bodies and tally and tally.requests else None
    return Run(
        labels=labels,
        findings=(Finding("ab-length"),) if lengths else (),
        measured=Measured(recorded=recorded),
        outcome=Outcome(tally=tally, answer_size=size),
        origin=Origin(read_as="each printout is one run; its rate, latencies and counts of errors"),
    )


def _latencies(out: Printout) -> dict[str, Reading]:
    """`Time per request` is wall time divided up, so only the tables hold latencies."""

    def ms(text: str, step: float = 1e-3) -> Reading:
        return Reading(float(text) / 1000, rounding=step)

    found, levels = {}, {}
    if total := out.find("Total: " + r"(?!\S) ".join([NUMBER] * 5)):
        found = {"mean": ms(total[2]), "sd": ms(total[3], 1e-4)}
        levels = {0.0: ms(total[1]), 50.0: ms(total[4]), 100.0: ms(total[5])}
    levels |= {float(row[1]): ms(row[2]) for row in out.find_all(rf"(100|\d\d)% {NUMBER}")}
    return found | out.percentiles(levels)


def _failures(out: Printout) -> tuple[Tally | None, int]:
    """The tally, and how many answers failed by their length."""
    other = out.optional("Non-2xx", f"Non-2xx responses: {COUNT}")
    if not other and "Complete requests" not in out.text and "Failed requests" not in out.text:
        return None, 0  # An excerpt that leaves the counts out.
    complete = int(out.need("Complete requests", f"Complete requests: {COUNT}")[1])
    transport, lengths = int(out.need("Failed requests", f"Failed requests: {COUNT}")[1]), 0
    if kinds := out.find(r"\(Connect:.*\)"):
        count = {kind: int(n) for kind, n in re.findall(rf"(\w+): *{COUNT}", kinds[0][:200])}
        lengths = count.get("Length", 0)
        # One reset counts as a Receive, a Length and an Exception.
        reset = max(count.get("Receive", 0), count.get("Exceptions", 0))
        transport = max(count.get("Connect", 0) + reset, min(transport - lengths, 1))
    first, every = out.find(f"Document Length: {COUNT}"), out.find(f"HTML transferred: {COUNT}")
    if first and every and int(every[1]) == (complete - lengths) * int(first[1]) > 0:
        # Those of another length had no body at all: the server closed without an answer.
        transport, lengths = max(transport, lengths), 0
    if unsent := out.find(f"(?:Write|Broken pipe) errors: {COUNT}"):
        transport += int(unsent[1])
    return Tally(complete, int(other[1]) if other else 0, transport), lengths


def _read_requests(content: Content) -> Iterator[Run]:
    """The rows are sorted by latency, and their starts are whole seconds: no time order."""
    sheet = _REQUESTS.sheet(content)
    numbers = Numbers(sheet, content.hints.decimal)
    requests = Requests(numbers.complete(sheet.column("ttime"), MILLISECONDS), order="none")
    seconds = sheet.find("seconds")
    started = float(numbers.complete(seconds).min()) if seconds and len(sheet) else None
    origin = Origin(started=started, read_as="a row is a request; timing from ttime (ms)")
    return runs_of(sheet, requests, Run(measured=Measured(rounding=1e-3), origin=origin))


def _read_percentiles(content: Content) -> Iterator[Run]:
    sheet = _PERCENTILES.sheet(content)
    numbers, column = Numbers(sheet, content.hints.decimal), sheet.column("Time in ms")
    levels, times = (
        numbers.complete(sheet.column("Percentage served")),
        numbers.complete(column, MILLISECONDS),
    )
    if len(levels) not in (100, 101) or (levels != np.arange(len(levels))).any():
        raise InputError(f"the first column: it should count from 0 to 100. {AGAIN}")
    if len(falls := np.flatnonzero(np.diff(times) < 0)):
        raise InputError(
            f"{sheet.place(int(falls[0]), column)}: the percentiles fall after this one. With 50 "
            "requests or fewer, ab -e reads past the end of its data. Send more, or use ab -g."
        )
    pairs = zip(levels.tolist(), times.tolist(), strict=True)
    yield Run(
        measured=Measured(
            recorded={percentile_name(p): Reading(time, rounding=1e-6) for p, time in pairs}
        ),
        origin=Origin(read_as="the file is one run; a row is a percentile (ms)"),
    )


TEXT = printed_format("ab", "ab", _appears, _read_text, _FOR_REQUESTS)
REQUESTS = Format("ab-g", "ab -g", _REQUESTS.recognise, _read_requests, _FOR_REQUESTS)
PERCENTILES = Format("ab-e", "ab -e", _PERCENTILES.recognise, _read_percentiles, _FOR_REQUESTS)


def as_one_run(runs: Sequence[Run]) -> Run | None:
    """The text, ``-g`` and ``-e`` files of one ab run, joined; None if these are not that."""
    parts = {run.origin.format: run for run in runs}
    counts = {run.request_count for run in runs} - {None}
    if not 1 < len(parts) == len(runs) or len(counts) > 1:
        return None
    if not parts.keys() <= {TEXT.name, REQUESTS.name, PERCENTILES.name}:
        return None
    whole = parts.get(TEXT.name) or parts[REQUESTS.name]
    recorded = dict(whole.measured.recorded)
    if listed := parts.get(REQUESTS.name):
        whole = whole.with_measured(
            requests=listed.requests, rounding=listed.measured.rounding
        ).with_origin(started=listed.origin.started)
        recorded = {name: value for name, value in recorded.items() if name == "throughput"}
    if finer := parts.get(PERCENTILES.name):
        recorded |= finer.measured.recorded
    return whole.with_measured(recorded=recorded)
