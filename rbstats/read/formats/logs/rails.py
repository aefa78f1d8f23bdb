"""Rails' own lines: ``Started``, ``Processing by`` and ``Completed``, of interleaved requests."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass, field

from rbstats.read.dates import moment_in
from rbstats.read.formats.logs.collector import RAILS, Collector
from rbstats.read.formats.logs.records import request_id_in

_NUMBER = r"(-?\d{1,12}(?:\.\d{1,20})?)"
_STARTED = re.compile(
    r'Started [A-Z]{3,9} "+(/[^"]*)"+( ?\[WebSocket\])?(?: for \S* at (.{19,25}))?'
)
_PROCESSING = re.compile(r"Processing by (\S+#[\w?!]+)")
_COMPLETED = re.compile(
    r"Completed (?:([1-5]\d\d) [A-Za-z '-]{0,40}?| {1,2})in (\d{1,12}(?:\.\d{1,20})?) ?ms"
)
_CUT_SHORT = re.compile(r"(?:^|[\]:] )Completed ([1-5]\d\d)(?: [A-Z][A-Za-z '-]*\d*m?)?\s*$")
_PART = re.compile(
    rf"(Views|ActiveRecord|MongoDB|Sequel|Allocations|GC): {_NUMBER}(?:ms \((\d{{1,9}}) quer)?"
)
_PART_NAMES = {"Views": "view", "GC": "gc", "Allocations": "allocations"}  # The rest are db.
# What tells processes and threads apart: tags, a pid, a dyno, or Docker Compose's "web-1 |".
_WRITER = re.compile(r"(?<=\[)[^][]*(?=\])|^[\w.-]+(?= +\|)")
_VARYING = re.compile(r"\S*\d\d:\d\d\S*|\d{4}-\d\d-\d\d|\d+\.\d{3,}|DEBUG|INFO|WARN|ERROR|FATAL")
# Rails logs the start of these, though no controller answers them.
_NOT_FOR_A_CONTROLLER = re.compile(
    r"/(?:assets|packs|vite[\w-]*|cable|mini-profiler-\w+)(?:[/?]|$)"
)


@dataclass(slots=True)
class _Open:
    """The requests that one writer has begun, each as its number in the log and its clock time.

    A request id is a writer of one request. Without ids, a process's threads cannot be told apart.
    """

    started: list[tuple[int, float | None]] = field(default_factory=list)
    processing: list[tuple[int, float | None]] = field(default_factory=list)
    action: str = ""  # Empty while different actions are in progress.
    has_just_completed: bool = False
    has_threads: bool = False
    has_raised: bool = False


class RailsLines:
    """Each method takes a line that holds its word, and says whether the line was Rails' own."""

    def __init__(self) -> None:
        self.collector = Collector(RAILS)
        self.begun = 0
        self.unrouted = 0
        self._open: dict[str, _Open] = {}
        self._ended: deque[tuple[str, int | None]] = deque(maxlen=64)  # Each writer and row.
        self._unpaired = 0
        self._longest = 0  # The most requests that began while one was being answered.
        self.has_overlaps = False  # Whether two requests have ever been in progress at once.

    def started(self, line: str) -> bool:
        if (found := _STARTED.search(line)) is None or _is_quoted(line[: found.start()]):
            return False
        if found[2] or _NOT_FOR_A_CONTROLLER.match(found[1]):
            return False
        self.begun += 1
        self.collector.stamps_are_starts |= found[3] is not None
        self.has_overlaps |= bool(self._open)
        own = self._open_for(line[: found.start()])
        own.started.append((self.begun, moment_in(found[3] or "")))
        self.collector.lines += 1
        return True

    def processing(self, line: str) -> bool:
        if (found := _PROCESSING.search(line)) is None or _is_quoted(line[: found.start()]):
            return False
        own = self._open_for(line[: found.start()])
        own.action = found[1] if not own.processing or own.action == found[1] else ""
        own.processing.append(own.started.pop() if own.started else (self.begun, None))
        own.has_just_completed = False
        self.collector.lines += 1
        return True

    def completed(self, line: str) -> bool:
        found = _COMPLETED.search(line) or _CUT_SHORT.search(line)
        if found is None or _is_quoted(prefix := line[: found.start()]):
            return False
        writer = _writer(prefix)
        action, clock = self._close(writer)
        self.collector.lines += 1
        row = None
        if found[1] is None:
            self.collector.without_status += 1
        elif found.re is _CUT_SHORT:
            self.collector.untimed[int(found[1])] += 1
        else:
            latency, row = float(found[2]) / 1000, len(self.collector)
            # A start names its zone, which a logger's prefix omits.
            if not self.collector.stamps_are_starts:
                clock = moment_in(prefix)
            parts, tags = _parts(line, found.end()), {"endpoint": action}
            self.collector.add(latency, int(found[1]), clock, request_id_in(prefix), parts, tags)
        self._ended.append((writer, row))
        return True

    def raised(self, prefix: str) -> bool:
        """Put an exception down to the request of its writer, if that can be told."""
        writer = _writer(prefix)
        if own := self._open.get(writer):  # Its end, or the lack of one, will show how it went.
            own.has_raised = True
            is_own = bool(request_id_in(prefix)) or not self.has_overlaps
            return is_own and bool(own.processing or self._ended)  # lograge leaves only starts.
        row = next((row for name, row in reversed(self._ended) if name == writer), None)
        if row is not None and self.collector.status[row] < 400:
            self.collector.status[row] = 500  # Middleware raised once the controller had answered.
        return row is not None

    def not_routed(self, prefix: str) -> None:
        """A ``RoutingError`` ends a request with a 404, before any controller."""
        self.unrouted += 1
        writer = _writer(prefix)
        # Some loggers put their prefix on the empty line before the error, and not on its own.
        for name in (writer,) if writer in self._open else reversed(self._open):
            if (own := self._open[name]).started:
                own.started.pop()
                if not own.started and not own.processing:
                    del self._open[name]
                return

    def never_ended(self, few: int) -> tuple[int, int]:
        """How many requests have no end: in all, and so late that the log may have cut them off."""
        every = recent = 0
        since = self.begun - few - self._longest
        for own in self._open.values():
            every += len(own.started) + len(own.processing)
            late = sum(number > since for number, _ in own.started)
            late += sum(own.has_threads or number > since for number, _ in own.processing)
            recent += max(0, late - (own.has_raised and not own.has_threads))
        if self._unpaired > len(self.collector) / 2:  # The prefix varies within each request.
            every = max(0, self.begun - self.collector.answered - self.unrouted)
            return every, every
        return every, recent

    def _open_for(self, prefix: str) -> _Open:
        writer = _writer(prefix)
        if (own := self._open.get(writer)) is None:
            own = self._open[writer] = _Open()
        return own

    def _close(self, writer: str) -> tuple[str, float | None]:
        """The action and the clock time of the request that a ``Completed`` line ends."""
        if (own := self._open.get(writer)) is None:
            self._unpaired += 1
            return "", None
        action = own.action if own.processing else ""
        number, clock = (own.processing or own.started).pop()
        own.has_threads |= own.has_just_completed
        own.has_just_completed = True
        if not own.started and not own.processing:
            self._longest = max(self._longest, self.begun - number)
            del self._open[writer]
        return action, clock


def _is_quoted(prefix: str) -> bool:
    """Whether what follows is a visitor's words, in parameters or in an SQL statement."""
    return "Parameters: " in prefix or "ms)" in prefix


def _writer(prefix: str) -> str:
    return request_id_in(prefix) or _VARYING.sub("", " ".join(_WRITER.findall(prefix))).strip()


def _parts(line: str, start: int) -> dict[str, float]:
    parts: dict[str, float] = {}
    for title, number, queries in _PART.findall(line, start):
        name = _PART_NAMES.get(title, "db")
        parts[name] = parts.get(name, 0) + float(number) / (1 if name == "allocations" else 1000)
        if queries:
            parts["queries"] = float(queries)
    return parts
