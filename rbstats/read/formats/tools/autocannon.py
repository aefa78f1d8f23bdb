"""autocannon's ``--json``: a summary of each run, with latencies in whole milliseconds."""

from __future__ import annotations

from typing import Any

import msgspec

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.metrics import percentile_level
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run
from rbstats.model.units import REQUEST_RATE
from rbstats.read.dates import moment
from rbstats.read.formats.content import AGAIN, Content, Count, Format, number, shaped
from rbstats.read.formats.tools.load_test import outcome_of, with_urls

_CLASSES = ("1xx", "2xx", "3xx", "4xx", "5xx")
_NAMES = {"min": "p0", "max": "p100", "p999": "p99.9", "p9999": "p99.99", "p99999": "p99.999"}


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
    latency: dict[str, Any]
    duration: Any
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
        samples = number(self.latency.get("totalCount", 0), "latency.totalCount")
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


def _recognise(content: Content) -> bool:
    return content.first_object.keys() >= {"latency", "requests", "non2xx"}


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
    return Run(
        labels=labels,
        findings=(Finding("unfinished-requests/autocannon", count=test.lost),) if test.lost else (),
        measured=Measured(recorded=recorded, fixed_rate=test.is_paced),
        outcome=_outcome(test, document),
        origin=Origin(
            started=moment(test.start),
            read_as="each summary is one run; its rate, latencies and statuses",
        ),
    )


def _outcome(test: _Test, document: dict[str, Any]) -> Outcome:
    statuses = {status: each.count for status, each in test.status_code_stats.items()}
    answered = test.requests.total
    return outcome_of(
        statuses or shaped({name: document.get(name) for name in _CLASSES}, dict[str, Count]),
        unanswered=max(test.errors, test.timeouts),
        failed_checks=test.mismatches,
        answer_size=test.throughput.total / answered if answered else None,
    )


def _throughput(test: _Test) -> dict[str, Reading]:
    if not (seconds := number(test.duration, "duration")):
        raise InputError(f"duration: it is zero. {AGAIN}")
    rate = test.requests.total / seconds
    if test.in_flight:
        return {"throughput": Reading(rate, REQUEST_RATE)}
    # A test of a set number of requests (-a) is timed only to the next whole second.
    return {"throughput": Reading(rate, REQUEST_RATE, rate / seconds)} if seconds >= 100 else {}


def _latencies(test: _Test) -> dict[str, Reading]:
    def ms(key: str, step: float) -> Reading:
        return Reading(number(test.latency.get(key), f"latency.{key}") / 1000, rounding=step)

    names = {key: _NAMES.get(key, key.replace("_", ".")) for key in test.latency}
    levels = {
        name: ms(key, 1e-3) for key, name in names.items() if percentile_level(name) is not None
    }
    return {"mean": ms("average", 1e-5), "sd": ms("stddev", 1e-5), **levels}


FORMAT = Format(
    "autocannon",
    "autocannon JSON",
    _recognise,
    _read,
    "autocannon keeps only a summary; for each request use `rbstats record`, or k6.",
)
