"""What became of the lines and requests of a log that are not among its timings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rbstats.model.findings import Finding, Note
from rbstats.model.requests import NO_ANSWER
from rbstats.model.run import Tally
from rbstats.phrases import counted, listing
from rbstats.read.formats.logs.collector import RAILS, UNNAMED, Collector
from rbstats.read.formats.logs.scan import Scan

_CLIENT_GAVE_UP = 499


def unlisted_failures(scan: Scan, chosen: Collector) -> Tally | None:
    """Failures that have no timing, or that only another source in the log saw."""
    peers = [each for each in scan.collectors.values() if each.source is not UNNAMED]
    untimed = sum(count for status, count in chosen.untimed.items() if status >= 500)
    unseen = max(each.count_from(500) for each in (chosen, *peers)) - chosen.count_from(500)
    unanswered = chosen.untimed[NO_ANSWER]
    if not (failed := untimed + unseen + unanswered):
        return None
    return Tally(failed, transport=unanswered, http_5xx=untimed + unseen)


def notes(scan: Scan, chosen: Collector, name: str) -> Iterator[Finding]:
    """A request that vanished may have failed, so more than the log's ends explain is a doubt."""
    total = max(chosen.answered + chosen.without_status, scan.rails.begun)
    few = max(3, min(total // 20, 64))
    lost, cut_off = _without_an_end(scan, chosen, few)
    if lost:
        yield Note(
            "unfinished-requests",
            f"In run {name}, {lost:,} of {counted(max(total, chosen.answered + lost), 'request')} "
            f"{'has' if lost == 1 else 'have'} no status, and may have failed.",
            "Look in the log for exceptions, or for a server that was killed.",
        )
    if cut_off:
        yield Note(
            "log-cut-off",
            f"The log of run {name} ends in the middle of {counted(cut_off, 'request')}.",
        )
    unrouted = 0 if chosen.source.is_proxy else scan.rails.unrouted
    untimed = sum(n for status, n in chosen.untimed.items() if NO_ANSWER < status < 500)
    left_out = Counter({"request without a route": unrouted, "request without a timing": untimed})
    if left_out.total() > max(3, total // 20):
        finding = f"In run {name}, too many requests are left out: {_in_words(left_out)}."
        yield Note("unfinished-requests", finding, "Check the routes, and the log's format.")
        left_out.clear()
    for other in scan.collectors.values():
        if other is not chosen:
            left_out[f"line from {other.source.name}"] = other.lines
    if left_out := left_out + scan.others:
        yield Note("log-other-lines", f"Left out of run {name}: {_in_words(left_out)}.")
    yield from _odd_statuses(chosen, name)


def _without_an_end(scan: Scan, chosen: Collector, few: int) -> tuple[int, int]:
    """How many requests vanished, and how many the log's end merely cut off."""
    # An exception in middleware leaves a backtrace, and no last line for its request.
    unexplained = max(0, scan.exceptions - chosen.without_status)
    if chosen.source is RAILS:
        missing, recent = scan.rails.never_ended(few)
        recent = max(0, min(recent, missing - unexplained))
    elif chosen.source.is_proxy:
        missing, recent = scan.broken, min(scan.broken, 1)
    else:
        begun = max(scan.rails.begun, scan.semantic_starts) - scan.rails.unrouted
        missing = max(unexplained, begun - chosen.answered - chosen.without_status)
        missing, recent = missing + scan.broken, missing - unexplained + min(scan.broken, 1)
    cut_off = recent if missing <= few else 0
    return missing - cut_off + chosen.without_status, cut_off


def _odd_statuses(chosen: Collector, name: str) -> Iterator[Finding]:
    if chosen.thrown:
        yield Note(
            "status-0",
            f"In run {name}, lograge gave {counted(chosen.thrown, 'request')} the status 0.",
            "It does so when Devise or Warden turns a visitor away, so they count as 401.",
        )
    if count := chosen.count_from(_CLIENT_GAVE_UP) - chosen.count_from(_CLIENT_GAVE_UP + 1):
        yield Note(
            "client-gave-up",
            f"In run {name}, the client gave up on {counted(count, 'request')} (status 499).",
            "Their timings count, though the answers would have taken longer.",
        )


def _in_words(kinds: Counter[str]) -> str:
    """``2 lines from nginx and 1 job``."""

    def phrase(kind: str, count: int) -> str:
        noun, _, rest = (
            kind.partition(" ") if kind.startswith(("line ", "request ")) else (kind, "", "")
        )
        return f"{counted(count, noun)} {rest}".strip()

    return listing(phrase(kind, count) for kind, count in kinds.items() if count)
