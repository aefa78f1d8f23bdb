"""wrk and wrk2: a printed summary of each run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rbstats.formats.content import Content, Format
from rbstats.formats.tools.printed import COUNT, NUMBER, Printout, printouts
from rbstats.model.notes import Note
from rbstats.model.run import Measured, Outcome, Reading, Run, Tally
from rbstats.model.units import REQUEST_RATE, parse_unit

_OPENING = r"Running \S{1,20} test @ "
_TIME = rf"{NUMBER}(us|ms|s|m|h)\b"
_LONG_UNITS = {"m": "minutes", "h": "hours"}  # Elsewhere these letters could mean anything.
UNANSWERED = Note(
    "errors-incomplete",
    "wrk keeps no trace of a request that never got an answer.",
    "Check the server's log.",
)


def _recognise(content: Content) -> bool:
    return bool(re.search(_OPENING, content.head))


def _read(content: Content) -> Iterator[Run]:
    return map(_run, printouts(content.text, _OPENING))


def _run(out: Printout) -> Run:
    if out.text.count("Requests/sec:") > 1:
        raise out.damaged("runs into another")
    requests = int(out.need("requests", f"{COUNT} requests in")[1])
    # The counts of errors come before this line, so a file that has it whole has lost none.
    rate = out.need("Requests/sec", r"Requests/sec: (\d{1,15}\.\d\d)")
    statuses = out.optional("Non-2xx", f"Non-2xx or 3xx responses: {COUNT}")
    kinds = f"connect {COUNT}, read {COUNT}, write {COUNT}, timeout {COUNT}"
    sockets = out.optional("Socket errors", f"Socket errors: {kinds}")
    tally = Tally(
        requests,
        possible_5xx=int(statuses[1]) if statuses else 0,
        transport=sum(map(int, sockets.groups())) if sockets else 0,
    )
    recorded = {"throughput": Reading(float(rate[1]), REQUEST_RATE, 0.01)}
    load = out.find(f"{COUNT} threads and {COUNT} connections")
    is_wrk2 = "Thread calibration" in out.text or "HdrHistogram" in out.text
    return Run(
        labels={"load_threads": load[1], "concurrency": load[2]} if load else {},
        notes=(UNANSWERED,),
        measured=Measured(
            recorded=recorded | _latencies(out) if requests else {}, fixed_rate=is_wrk2
        ),
        outcome=Outcome(tally=tally),
    )


def _latencies(out: Printout) -> dict[str, Reading]:
    def time(digits: str, suffix: str) -> Reading:
        unit = parse_unit(_LONG_UNITS.get(suffix, suffix))
        assert unit is not None
        return Reading(unit.convert(float(digits)), rounding=unit.convert(0.01))

    # wrk2 -U adds a second table, not corrected for the requests that a stall held back.
    out = Printout(out.text.partition("Uncorrected Latency")[0], out.line)
    row = out.need("Latency", f"Latency {_TIME} {_TIME} {_TIME}").groups()
    levels = {100.0: time(*row[4:])}
    for found in out.find_all(rf"(\d\d(?:\.\d{{1,6}})?)% {_TIME}"):
        levels[float(found[1])] = time(found[2], found[3])
    return {"mean": time(*row[:2]), "sd": time(*row[2:4]), **out.percentiles(levels)}


FORMAT = Format(
    "wrk",
    "wrk and wrk2",
    _recognise,
    _read,
    "wrk --latency adds a few percentiles; for each request use `rbstats record`, or hey -o csv.",
)
