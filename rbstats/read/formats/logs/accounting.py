"""What became of the lines and requests of a log that are not among its timings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from rbstats.model.findings import Finding
from rbstats.model.requests import NO_ANSWER
from rbstats.model.run import Tally
from rbstats.phrases import counted
from rbstats.read.formats.logs.collector import RAILS, UNNAMED, Collector
from rbstats.read.formats.logs.scan import Scan

_CLIENT_GAVE_UP = 499


def unlisted_failures(scan: Scan, chosen: Collector) -> Tally | None:
    """Failures that have no timing, or that only another source in the log saw."""
    peers = [each for each in scan.collectors.values() if each.source is not UNNAMED]
    seen = [_failures(each.statuses()) for each in (chosen, *peers)]
    listed = _failures(Counter(chosen.status))
    errors, unanswered = (max(counts) - own for *counts, own in zip(*seen, listed, strict=True))
    if not (failed := errors + unanswered):
        return None
    return Tally(failed, transport=unanswered, http_5xx=errors)


def _failures(statuses: Counter[int]) -> tuple[int, int]:
    return sum(count for status, count in statuses.items() if status >= 500), statuses[NO_ANSWER]


def findings(scan: Scan, chosen: Collector, run: str) -> Iterator[Finding]:
    """A request that vanished may have failed, so more than the log's ends explain is a doubt."""
    total = max(chosen.answered + chosen.without_status, scan.rails.begun)
    lost, cut_off = _without_an_end(scan, chosen, few=max(3, min(total // 20, 64)))
    if lost:
        requests = max(total, chosen.answered + lost)
        yield Finding("unfinished-requests/no-status", run=run, count=lost, requests=requests)
    if cut_off:
        yield Finding("log-cut-off", run=run, count=cut_off)
    unrouted = 0 if chosen.source.is_proxy else scan.rails.unrouted
    untimed = sum(n for status, n in chosen.untimed.items() if NO_ANSWER < status < 500)
    left_out = Counter({"request without a route": unrouted, "request without a timing": untimed})
    if left_out.total() > max(3, total // 20):
        yield Finding("unfinished-requests/left-out", run=run, kinds=_counted(left_out))
        left_out.clear()
    for other in scan.collectors.values():
        if other is not chosen:
            left_out[f"line from {other.source.name}"] = other.lines
    if left_out := left_out + scan.others:
        yield Finding("log-other-lines", run=run, kinds=_counted(left_out))
    if chosen.thrown:
        yield Finding("status-0", run=run, count=chosen.thrown)
    if count := chosen.statuses()[_CLIENT_GAVE_UP]:
        yield Finding("client-gave-up", run=run, count=count)


def _without_an_end(scan: Scan, chosen: Collector, few: int) -> tuple[int, int]:
    """How many requests vanished, and how many the log's end merely cut off."""
    # An exception in middleware leaves a backtrace, and no last line for its request.
    unexplained = max(0, scan.exceptions - chosen.without_status)
    if chosen.source is RAILS:
        missing, recent = scan.rails.never_ended(few)
        missing, recent = max(missing, unexplained), max(0, min(recent, missing - unexplained))
    elif chosen.source.is_proxy:
        missing, recent = scan.broken, min(scan.broken, 1)
    else:
        begun = max(scan.rails.begun, scan.semantic_starts) - scan.rails.unrouted
        missing = max(unexplained, begun - chosen.answered - chosen.without_status)
        missing, recent = missing + scan.broken, missing - unexplained + min(scan.broken, 1)
    cut_off = recent if missing <= few else 0
    return missing - cut_off + chosen.without_status, cut_off


def _counted(kinds: Counter[str]) -> list[str]:
    """``2 lines from nginx``, ``1 job``."""
    parts = ((count, re.split("(?= from | without )", kind)) for kind, count in kinds.items())
    return [counted(count, noun) + "".join(rest) for count, (noun, *rest) in parts if count]
