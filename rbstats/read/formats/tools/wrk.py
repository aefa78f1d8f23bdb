"""wrk and wrk2: a printed summary of each run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rbstats.model.findings import Finding
from rbstats.model.run import Measurement, Outcome, Run, Tally
from rbstats.model.units import REQUEST_RATE
from rbstats.read.formats.tools.load_test import in_bytes, summary_run, with_urls
from rbstats.read.formats.tools.printed import (
    COUNT,
    NUMBER,
    Printout,
    as_printed,
    printed_format,
    printed_runs,
    starts_of,
)

# The second is how wrk began before it timed its tests.
_OPENING = r"(?:Running \S{1,20} test @|Making \d{1,15} requests to) (\S*)"
_TIME = rf"{NUMBER}(us|ms|s|m|h)\b"
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


def _appears(text: str) -> bool:
    """autocannon opens with the same words, but has no threads."""
    return bool(re.search(rf"{_OPENING}(?!\S|\s+\d+ connections)", text))


def _read(text: str) -> list[Run]:
    return with_urls(printed_runs(text, starts_of(text, _OPENING), _run))


def _run(out: Printout) -> Iterator[Run]:
    totals = list(out.find_all(rf"{COUNT} requests in [\d.]+[a-z]+, (?:{NUMBER}([KMGT]?)B read)?"))
    if len(totals) != 1:
        raise out.damaged("runs into another" if totals else "has no readable line of requests")
    # The counts of errors come before this line, so a file that has it whole has lost none.
    rate = out.need("Requests/sec", r"(\d{1,15}\.\d\d)")
    if not out.text[rate.end() :].lstrip().startswith(("Non-2xx", "Socket errors")):
        out = Printout(out.text[: rate.end()], out.line)  # Prose, or a script's output, follows.
    requests, (read, prefix) = int(totals[0][1]), totals[0].groups()[1:]
    kinds = f"connect {COUNT}, read {COUNT}, write {COUNT}, timeout {COUNT}"
    tally = Tally(
        requests,
        possible_5xx=out.errors("Non-2xx", f"or 3xx responses: {COUNT}"),
        transport=out.errors("Socket errors", kinds),
    )
    size = in_bytes(read, prefix) / requests if read and requests else None
    is_wrk2 = "Thread calibration" in out.text or "HdrHistogram" in out.text
    run = summary_run(
        {"throughput": as_printed(rate[1], 1, REQUEST_RATE), **_latencies(out)} if requests else {},
        Outcome(tally=tally, answer_size=size),
        Finding("errors-incomplete/wrk"),
        fixed_rate=is_wrk2,
    )
    yield run.with_labels(_labels(out)).with_origin(format="wrk2" if is_wrk2 else "wrk")


def _labels(out: Printout) -> dict[str, str]:
    labels = {}
    if load := out.find(f"{COUNT} threads and {COUNT} connections"):
        labels = {"load_threads": load[1], "concurrency": load[2]}
    if (opening := out.find(_OPENING)) and opening[1]:
        labels["url"] = opening[1]
    return labels


def _latencies(out: Printout) -> dict[str, Measurement]:
    def time(digits: str, unit: str) -> Measurement:
        return as_printed(digits, _SECONDS[unit])

    # wrk2 -U adds a second table, not corrected for the requests that a stall held back.
    out = out.above("Uncorrected Latency")
    row = out.need("Latency", f"{_TIME} {_TIME} {_TIME}").groups()
    levels = {100.0: time(*row[4:])}
    # wrk2's Max is the bottom of its histogram's last bucket, and its percentiles are the top.
    ceiling = levels[100.0].value * 1.002 + levels[100.0].rounding
    for found in out.find_all(rf"(\d\d(?:\.\d{{1,6}})?)% {_TIME}"):
        level = levels[float(found[1])] = time(found[2], found[3])
        if levels[100.0].value < level.value <= ceiling:
            levels[100.0] = level
    return {"mean": time(*row[:2]), "sd": time(*row[2:4]), **out.percentiles(levels)}


_ADVICE = "wrk --latency adds percentiles; for each request use `rbstats record`, or hey -o csv."
FORMAT = printed_format("wrk", "wrk", _appears, _read, _ADVICE)
