"""wrk and wrk2: a printed summary of each run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from rbstats.model.findings import Finding
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run, Tally
from rbstats.model.units import REQUEST_RATE, parse_unit
from rbstats.read.formats.tools.load_test import with_urls
from rbstats.read.formats.tools.printed import (
    COUNT,
    NUMBER,
    Printout,
    printed_format,
    printed_runs,
    starts_of,
)

# The second is how wrk began before it timed its tests.
_OPENING = r"(?:Running \S{1,20} test @|Making \d{1,15} requests to) (\S*)"
_TIME = rf"{NUMBER}(us|ms|s|m|h)\b"
_LONG_UNITS = {"m": "minutes", "h": "hours"}  # Elsewhere these letters could mean anything.


def _appears(text: str) -> bool:
    """autocannon opens with the same words, but has no threads."""
    return bool(re.search(rf"{_OPENING}(?!\S|\s+\d+ connections)", text))


def _read(text: str) -> list[Run]:
    return with_urls(printed_runs(text, starts_of(_OPENING, text), _run))


def _run(out: Printout) -> Iterator[Run]:
    labels = {"url": url} if (url := out.need("its URL", _OPENING)[1]) else {}
    if len(list(out.find_all(f"{COUNT} requests in {_TIME},"))) > 1:
        raise out.damaged("runs into another")
    # The counts of errors come before this line, so a file that has it whole has lost none.
    rate = out.need("Requests/sec", r"Requests/sec: (\d{1,15}\.\d\d)")
    if not out.text[rate.end() :].lstrip().startswith(("Non-2xx", "Socket errors")):
        out = replace(out, text=out.text[: rate.end()])  # Prose, or a script's output, follows.
    outcome = _outcome(out)
    recorded = {"throughput": Reading(float(rate[1]), REQUEST_RATE, 0.01)}
    if load := out.find(f"{COUNT} threads and {COUNT} connections"):
        labels = {"load_threads": load[1], "concurrency": load[2], **labels}
    is_wrk2 = "Thread calibration" in out.text or "HdrHistogram" in out.text
    was_answered = outcome.tally is not None and outcome.tally.requests
    yield Run(
        labels=labels,
        findings=(Finding("errors-incomplete/wrk"),),
        measured=Measured(
            recorded=recorded | _latencies(out) if was_answered else {}, fixed_rate=is_wrk2
        ),
        outcome=outcome,
        origin=Origin(
            format=WRK2.name if is_wrk2 else FORMAT.name,
            read_as="each printout is one run; its rate, latencies and counts of errors",
        ),
    )


def _outcome(out: Printout) -> Outcome:
    requests = int(out.need("requests", f"{COUNT} requests in")[1])
    statuses = out.optional("Non-2xx", f"Non-2xx or 3xx responses: {COUNT}")
    kinds = f"connect {COUNT}, read {COUNT}, write {COUNT}, timeout {COUNT}"
    sockets = out.optional("Socket errors", f"Socket errors: {kinds}")
    tally = Tally(
        requests,
        possible_5xx=int(statuses[1]) if statuses else 0,
        transport=sum(map(int, sockets.groups())) if sockets else 0,
    )
    read = out.find(rf"\d+ requests in \S+ {NUMBER}([KMGT]?)B read")
    if not read or not requests:
        return Outcome(tally=tally)
    size = float(read[1]) * 1024 ** ("", "K", "M", "G", "T").index(read[2])
    return Outcome(tally=tally, answer_size=size / requests)


def _latencies(out: Printout) -> dict[str, Reading]:
    def time(digits: str, suffix: str) -> Reading:
        unit = parse_unit(_LONG_UNITS.get(suffix, suffix))
        assert unit is not None
        return Reading(unit.convert(float(digits)), rounding=unit.convert(0.01))

    # wrk2 -U adds a second table, not corrected for the requests that a stall held back.
    out = replace(out, text=out.text.partition("Uncorrected Latency")[0])
    row = out.need("Latency", f"Latency {_TIME} {_TIME} {_TIME}").groups()
    levels = {100.0: time(*row[4:])}
    # wrk2's Max is the bottom of its histogram's last bucket, and its percentiles are the top.
    ceiling = levels[100.0].value * 1.002 + levels[100.0].rounding
    for found in out.find_all(rf"(\d\d(?:\.\d{{1,6}})?)% {_TIME}"):
        level = levels[float(found[1])] = time(found[2], found[3])
        if levels[100.0].value < level.value <= ceiling:
            levels[100.0] = level
    return {"mean": time(*row[:2]), "sd": time(*row[2:4]), **out.percentiles(levels)}


FORMAT = printed_format(
    "wrk",
    "wrk",
    _appears,
    _read,
    "wrk --latency adds a few percentiles; for each request use `rbstats record`, or hey -o csv.",
)
WRK2 = replace(FORMAT, name="wrk2", title="wrk2")
"""What a run is stored as once its printout has proved to be wrk2's."""
