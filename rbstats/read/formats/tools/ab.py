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
from rbstats.model.run import Measured, Measurement, Origin, Outcome, Run, Tally
from rbstats.model.units import MILLISECONDS, REQUEST_RATE
from rbstats.read.formats.content import AGAIN
from rbstats.read.formats.tools.load_test import summary_run, with_urls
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

_BANNER = "This is ApacheBench"
_LABELS = (
    "Server Software",
    "Server Hostname",
    "Document Path",
    "Concurrency Level",
    "Complete requests",
    "Requests per second",
)
_ADVICE = (
    "ab -g FILE records each request, but sorted by its timing; for time order use "
    "`rbstats record`, or hey -o csv."
)


def _appears(text: str) -> bool:
    return _BANNER in text or bool(re.search(r"Requests per second:[\s\d.]{1,40}\[#/sec\]", text))


def _read_text(text: str) -> list[Run]:
    starts = starts_of(text, _BANNER, *(rf"^[^\S\n]*+{label}:" for label in _LABELS))
    return with_urls(printed_runs(text, starts, lambda out: [_run(out).with_labels(_url(out))]))


def _url(out: Printout) -> dict[str, str]:
    host, port, path = (
        found[1] if (found := out.find(rf"{name}: (\S+)")) else ""
        for name in ("Server Hostname", "Server Port", "Document Path")
    )
    return {"url": f"{host}:{port}{path}" if host else path} if path else {}


def _run(out: Printout) -> Run:
    if "Benchmarking" in out.text and not re.search("Server |Concurrency|per second", out.text):
        done = re.search(r"Total of (\d+) requests completed", out.text)
        after = f" after {done[1]} requests" if done else ""
        failure = f"ab gave up{after}, as on a reset or a timeout"
        return Run(outcome=Outcome(succeeded=False, failure=failure))
    rate = as_printed(out.need("Requests per second", rf"{NUMBER} \[")[1], 1, REQUEST_RATE)
    run = summary_run({"throughput": rate, **_latencies(out)}, Outcome())
    if concurrency := out.find(r"Concurrency Level: (\S+)"):
        run = run.with_labels({"concurrency": concurrency[1]})
    # An excerpt may leave the counts out, and the line about keep-alive with them.
    is_counted = re.search("Complete requests|Failed requests|Non-2xx", out.text)
    return _with_counts(run, out) if is_counted else run


def _latencies(out: Printout) -> dict[str, Measurement]:
    """`Time per request` is wall time divided up, so only the tables hold latencies."""
    found, levels = {}, {}
    if total := out.find("Total: " + r"(?!\S) ".join([NUMBER] * 5)):
        least, mean, sd, median, most = (as_printed(each, 1e-3) for each in total.groups())
        found, levels = {"mean": mean, "sd": sd}, {0.0: least, 50.0: median, 100.0: most}
    for row in out.find_all(rf"(100|\d\d)% {NUMBER}"):
        levels[float(row[1])] = as_printed(row[2], 1e-3)
    return found | out.percentiles(levels)


def _with_counts(run: Run, out: Printout) -> Run:
    """`Failed requests` includes answers whose length varied, which are seldom failures."""
    complete = int(out.need("Complete requests", COUNT)[1])
    transport, lengths = int(out.need("Failed requests", COUNT)[1]), 0
    if kinds := out.find(r"\(Connect:.*\)"):
        count = {kind: int(n) for kind, n in re.findall(rf"(\w+): *{COUNT}", kinds[0][:200])}
        lengths = count.get("Length", 0)
        # One reset counts as a Receive, a Length and an Exception.
        reset = max(count.get("Receive", 0), count.get("Exceptions", 0))
        transport = max(count.get("Connect", 0) + reset, min(transport - lengths, 1))
    non_2xx = out.errors("Non-2xx", f"responses: {COUNT}")
    first, every = out.find(f"Document Length: {COUNT}"), out.find(f"HTML transferred: {COUNT}")
    if first and every and int(every[1]) == (complete - lengths) * int(first[1]) > 0:
        # Those of another length had no body: a redirect, say, or else no answer at all.
        transport, lengths = max(transport, lengths - non_2xx), 0
    if unsent := out.find(f"(?:Write|Broken pipe) errors: {COUNT}"):
        transport += int(unsent[1])
    tally = Tally(complete, non_2xx, transport)
    size = int(every[1]) / complete if every and complete else None
    run = run.with_labels({"keep_alive": as_label("Keep-Alive requests" in out.text)})
    run = run.with_outcome(tally=tally, answer_size=size)
    return run.with_findings(Finding("ab-length")) if lengths else run


def _read_requests(table: ToolCsv) -> Iterator[Run]:
    """The rows are sorted by latency, and their starts are whole seconds: no time order."""
    requests = Requests(table.numbers("ttime", MILLISECONDS), order="none")
    started = float(table.numbers("seconds").min()) if "seconds" in table and requests else None
    origin = Origin(started=started, read_as="a row is a request; timing from ttime (ms)")
    return table.runs(requests, Run(measured=Measured(rounding=1e-3), origin=origin))


def _read_percentiles(table: ToolCsv) -> Iterator[Run]:
    levels, times = table.numbers("Percentage served"), table.numbers("Time in ms", MILLISECONDS)
    if len(levels) not in (100, 101) or (levels != np.arange(len(levels))).any():
        raise InputError(f"the first column: it should count from 0 to 100. {AGAIN}")
    if len(falls := np.flatnonzero(np.diff(times) < 0)):
        raise InputError(
            f"{table.place(int(falls[0]), 'Time in ms')}: the percentiles fall after this one. "
            "With 50 requests or fewer, ab -e reads past the end of its data. Send more, or use -g."
        )
    pairs = zip(levels.tolist(), times.tolist(), strict=True)
    recorded = {percentile_name(level): Measurement(time, rounding=1e-6) for level, time in pairs}
    origin = Origin(read_as="the file is one run; a row is a percentile (ms)")
    yield Run(measured=Measured(recorded=recorded), origin=origin)


def as_one_run(runs: Sequence[Run]) -> Run | None:
    """The text, ``-g`` and ``-e`` files of one ab run, joined; None if these are not that."""
    parts = {run.origin.format: run for run in runs}
    counts = {run.request_count for run in runs} - {None}
    if not 1 < len(parts) == len(runs) or len(counts) > 1:
        return None
    if not parts.keys() <= {each.name for each in FORMATS}:
        return None
    whole = parts.get("ab") or parts["ab-g"]
    recorded = dict(whole.measured.recorded)
    if listed := parts.get("ab-g"):
        whole = whole.with_measured(
            requests=listed.requests, rounding=listed.measured.rounding
        ).with_origin(started=listed.origin.started)
        recorded = {name: value for name, value in recorded.items() if name == "throughput"}
    if finer := parts.get("ab-e"):
        recorded |= finer.measured.recorded
    return whole.with_measured(recorded=recorded)


FORMATS = (
    printed_format("ab", "ab", _appears, _read_text, _ADVICE),
    csv_format("ab-g", "ab -g", ["starttime", "ctime", "dtime", "ttime"], _read_requests, _ADVICE),
    csv_format("ab-e", "ab -e", ["Percentage served", "Time in ms"], _read_percentiles, _ADVICE),
)
