"""autocannon's ``--json``: a summary of each run, with latencies in whole milliseconds."""

from __future__ import annotations

from typing import Any

import msgspec

from rbstats.model.findings import Finding
from rbstats.model.metrics import percentile_level
from rbstats.model.run import Measurement, Outcome, Run
from rbstats.model.units import REQUEST_RATE
from rbstats.read.dates import moment
from rbstats.read.formats.content import Content, Count, Figure, Format, Positive, shaped, with_keys
from rbstats.read.formats.tools.load_test import outcome_of, summary_run, with_urls

_CLASSES = ("1xx", "2xx", "3xx", "4xx", "5xx")
_NAMES = {"average": "mean", "stddev": "sd", "min": "p0", "max": "p100"}
_NAMES |= {"p999": "p99.9", "p9999": "p99.99", "p99999": "p99.999"}


class _Requests(msgspec.Struct):
    total: Count
    sent: Count = 0
    min: Count = 0  # In any one second.
    max: Count = 0


class _Bytes(msgspec.Struct):
    total: Count = 0


class _Status(msgspec.Struct):
    count: Count


class _Test(msgspec.Struct, rename="camel"):
    requests: _Requests
    latency: dict[str, Figure | None]
    duration: Positive
    errors: Count  # Timeouts are among them.
    timeouts: Count = 0
    mismatches: Count = 0
    url: Any = ""
    connections: Count = 0
    pipelining: Count = 1
    throughput: _Bytes = msgspec.field(default_factory=_Bytes)
    status_code_stats: dict[str, _Status] = {}
    start: str = ""

    @property
    def is_paced(self) -> bool:
        """At a set rate autocannon adds samples for stalls, and every second has one count."""
        total, each_second = self.requests.total, self.requests.max
        samples = self.latency.get("totalCount") or 0
        return samples > total or (self.requests.min == each_second and total >= 3 * each_second)

    @property
    def in_flight(self) -> int:
        """How many requests were sent and not answered, when the test ended."""
        return self.requests.sent - self.requests.total

    @property
    def lost(self) -> int:
        """Requests sent on a connection that then closed. autocannon counts no error for them."""
        unexplained = self.in_flight - self.connections * self.pipelining - self.errors
        return 0 if self.is_paced else max(unexplained, 0)


def _read(content: Content) -> list[Run]:
    documents = shaped(content.json_items, list[dict[str, Any]])
    # With -W, the warmup has a line of its own, and is repeated inside the test that follows.
    following = [*documents[1:], {}]
    pairs = zip(documents, following, strict=True)
    return with_urls([_run(each) for each, after in pairs if each != after.get("warmup")])


def _run(document: dict[str, Any]) -> Run:
    test = shaped(document, _Test)
    labels = {"concurrency": str(test.connections)} if test.connections else {}
    if test.pipelining > 1:
        labels["pipelining"] = str(test.pipelining)
    if test.url and isinstance(test.url, str):
        labels["url"] = test.url
    recorded = _throughput(test) if test.requests.total else {}
    if test.requests.total and not test.lost:  # After a loss, it times answers from older requests.
        recorded |= _latencies(test)
    run = summary_run(recorded, _outcome(test, document), fixed_rate=test.is_paced)
    if test.lost:
        run = run.with_findings(Finding("unfinished-requests/autocannon", count=test.lost))
    return run.with_labels(labels).with_origin(started=moment(test.start))


def _outcome(test: _Test, document: dict[str, Any]) -> Outcome:
    statuses = {status: each.count for status, each in test.status_code_stats.items()}
    answered = test.requests.total
    return outcome_of(
        statuses or shaped({name: document.get(name) for name in _CLASSES}, dict[str, Count]),
        unanswered=max(test.errors, test.timeouts),
        failed_checks=test.mismatches,
        answer_size=test.throughput.total / answered if answered else None,
    )


def _throughput(test: _Test) -> dict[str, Measurement]:
    seconds = test.duration
    rate = test.requests.total / seconds
    if test.in_flight:
        return {"throughput": Measurement(rate, REQUEST_RATE)}
    # A test of a set number of requests (-a) is timed only to the next whole second.
    return {"throughput": Measurement(rate, REQUEST_RATE, rate / seconds)} if seconds >= 100 else {}


def _latencies(test: _Test) -> dict[str, Measurement]:
    times = {_NAMES.get(key, key.replace("_", ".")): ms for key, ms in test.latency.items()}
    steps = {"mean": 1e-5, "sd": 1e-5}
    steps |= {name: 1e-3 for name in times if percentile_level(name) is not None}
    return {
        name: Measurement(ms / 1000, rounding=step)
        for name, step in steps.items()
        if (ms := times.get(name)) is not None
    }


FORMAT = Format("autocannon", "autocannon JSON", with_keys("latency", "requests", "non2xx"), _read)
