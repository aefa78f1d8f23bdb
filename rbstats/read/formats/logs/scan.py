"""One pass over a log's lines, which gathers the requests of each program that wrote some."""

from __future__ import annotations

import math
import re
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from rbstats.model.metrics import PARTS
from rbstats.model.requests import Column, Requests
from rbstats.model.units import Unit, split_unit
from rbstats.read.dates import moment_in
from rbstats.read.formats.content import Hints
from rbstats.read.formats.logs import fields
from rbstats.read.formats.logs.fields import Record, Request, Source, request_id_in

_NUMBER = r"(-?\d{1,12}(?:\.\d{1,20})?)"
# Rails logs the start of these too, though no controller answers them.
_NOT_FOR_A_CONTROLLER = r'/(?:assets|packs|vite[\w-]*|cable|mini-profiler-\w+)[/?"]'
_STARTED = re.compile(
    rf'Started ([A-Z]{{3,9}}) "+(?!{_NOT_FOR_A_CONTROLLER})(/[^"]*)"++(?! ?\[WebSocket\])'
    r"(?: for \S* at (.{19,25}))?"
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

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# How Rails reports an exception that reached the top of the stack.
_EXCEPTION = re.compile(r"(?:^|(?<=[\]:|Z] ))([A-Z]\w*+(?:::\w++)*+) \((?!\d)")
# After words such as "Caused by:", it is a cause, a job's error, or one that the app rescued.
_WORDS_BEFORE = re.compile(r"(?<!\S)(?<!:\d\d )[A-Za-z]+ [\w.]+: $")
_RAILS_8_HEADING = "Information for: "
_BROKEN_RECORD = re.compile(
    r'\{(?=".*(?<=")(?:controller|request_time|uri)": ?["\d])| format=\S* controller=\S+ action='
)
_TABLE_COLUMNS = ("run", "variant", "block", "seed", "iteration", "start")
_LOGGERS_FIELDS = {"level", "severity", "ddsource", "http.status_code"}
_WRAPPED = ("log", "message", "msg", "textPayload", "MESSAGE", "@message")


class Collector:
    """The requests of one source, at a few bytes for each number."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.lines = 0  # All that it wrote of requests, whatever became of them.
        self.untimed: Counter[int] = Counter()  # By status.
        self.without_status = 0
        self.thrown = 0
        self.timings: dict[str, Unit | None] = {}  # The fields that gave them, as in a layout.
        self.status_field = ""
        self.stamps_are_starts = False  # Most lines are stamped as their request ends.
        self.latency, self.status, self.stamps = array("d"), array("h"), array("d")
        self._ids = array("q")
        self._raised: set[int] = set()  # The rows that an exception has been put down to.
        self._parts: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self._tag_sets: dict[tuple[tuple[str, str], ...], int] = {}  # Numbered, as they are few.
        self._tags = array("i")

    def __len__(self) -> int:
        return len(self.latency)

    def add(self, request: Request) -> int | None:
        """Gives its row, unless it lacks a status or a timing and so is only counted."""
        self.thrown += request.is_thrown
        if request.status is None:
            self.without_status += 1
            return None
        if not request.latency >= 0:
            self.untimed[request.status] += 1
            return None
        row = len(self.latency)
        self.latency.append(request.latency)
        self.status.append(request.status)
        self.stamps.append(request.stamp or math.nan)
        self._ids.append(hash(request.id))
        tags = tuple(request.tags.items())
        self._tags.append(self._tag_sets.setdefault(tags, len(self._tag_sets)))
        for name, number in request.parts.items():
            if len(values := self._parts[name]) < row:  # Earlier requests lacked it.
                values.extend([math.nan] * (row - len(values)))
            values.append(number)
        return row

    def explains_exception(self, request_id: str, reach: int) -> bool:
        """Whether a request has just failed, and so may be the one that a backtrace is about.

        Without an id, it must be among the last ``reach`` requests.
        """
        for row in range(len(self))[-(64 if request_id else reach) :][::-1]:
            is_same = self._ids[row] in (hash(request_id), hash("")) or not request_id
            if is_same and self.status[row] >= 400 and row not in self._raised:
                self._raised.add(row)
                return True
        return False

    def statuses(self) -> Counter[int]:
        """How many requests, timed or not, got each status."""
        return Counter(self.status) + self.untimed

    def requests(self, scale: float = 1.0) -> Requests:
        """In the order in which they ended. A tag is empty where a request has none."""
        for values in self._parts.values():
            values.extend([math.nan] * (len(self) - len(values)))
        parts = {name: np.asarray(v) for name, v in self._parts.items() if not np.isnan(v).all()}
        sets, tags = [dict(each) for each in self._tag_sets], {}
        for name in dict.fromkeys(name for each in sets for name in each if each[name]):
            tags[name] = np.array([each.get(name, "") for each in sets], object)[self._tags]
        latency, clock = np.asarray(self.latency) * scale, np.asarray(self.stamps)
        if not self.stamps_are_starts:  # A stamp in whole seconds gives a whole second.
            clock = clock - np.where(clock % 1, latency, latency.round())
        # A log is in time order, so a few requests without a time take that of their neighbours.
        known = np.flatnonzero(~np.isnan(clock))
        has_clock = len(known) > len(self) / 2
        return Requests(
            latency,
            status=np.asarray(self.status),
            tags=tags,
            size=parts.pop("size", None),
            columns={name: Column(values, PARTS[name]) for name, values in parts.items()},
            clock=np.interp(np.arange(len(self)), known, clock[known]) if has_clock else None,
        )

    def rows_in(self, other: Collector) -> NDArray[np.intp]:
        """For each request, the row of ``other`` that has the same request id; or else -1."""
        own, theirs = np.asarray(self._ids), np.asarray(other._ids)
        order = np.argsort(theirs)
        rows = order[np.searchsorted(theirs, own, sorter=order) % len(theirs)]
        return np.where((theirs[rows] == own) & (own != hash("")), rows, -1)


@dataclass(slots=True)
class _Open:
    """The requests that one writer has begun: each one's number in the log, time and target.

    A request id is a writer of one request. Without ids, a process's threads cannot be told apart.
    """

    started: list[tuple[int, float | None, str]] = field(default_factory=list)
    processing: list[tuple[int, float | None, str]] = field(default_factory=list)
    action: str = ""  # Empty while different actions are in progress.
    has_just_completed: bool = False
    has_threads: bool = False
    has_raised: bool = False


class RailsLines:
    """Pairs the ``Started``, ``Processing by`` and ``Completed`` lines of interleaved requests."""

    def __init__(self, hints: Hints) -> None:
        self._wants_targets = hints.targets
        self.collector = Collector(fields.RAILS)
        self.begun = 0
        self.unrouted = 0
        self.has_overlaps = False  # Whether two requests have ever been in progress at once.
        self._open: defaultdict[str, _Open] = defaultdict(_Open)
        self._ended: deque[tuple[str, int | None]] = deque(maxlen=64)  # Each writer and row.
        self._unpaired = 0
        self._longest = 0  # The most requests that began while one was being answered.

    def take(self, line: str) -> bool:
        """Whether the line was Rails' own."""
        found = (
            ("Started " in line and _STARTED.search(line))
            or ("Processing by " in line and _PROCESSING.search(line))
            or ("Completed " in line and (_COMPLETED.search(line) or _CUT_SHORT.search(line)))
        )
        # In parameters or in an SQL statement, these would be a visitor's words.
        if not found or "Parameters: " in (prefix := line[: found.start()]) or "ms)" in prefix:
            return False
        self.collector.lines += 1
        if found.re is _STARTED:
            self.begun += 1
            self.collector.stamps_are_starts |= found[3] is not None
            self.has_overlaps |= bool(self._open)
            begun = self.begun, moment_in(found[3] or ""), found[2] if found[1] == "GET" else ""
            self._open[_writer(prefix)].started.append(begun)
        elif found.re is _PROCESSING:
            own = self._open[_writer(prefix)]
            own.action = found[1] if not own.processing or own.action == found[1] else ""
            own.processing.append(own.started.pop() if own.started else (self.begun, None, ""))
            own.has_just_completed = False
        else:
            self._complete(found, prefix)
        return True

    def _complete(self, found: re.Match[str], prefix: str) -> None:
        request = Request(int(found[1]) if found[1] else None, id=request_id_in(prefix))
        writer = request.id or _writer(prefix)
        request.tags["endpoint"], request.stamp, target = self._close(writer)
        if self._wants_targets:
            request.tags["target"] = target
        if not self.collector.stamps_are_starts:  # A start names its zone, which a prefix omits.
            request.stamp = moment_in(prefix)
        if found.re is _COMPLETED:
            request.latency = float(found[2]) / 1000
        for title, number, queries in _PART.findall(found.string, found.end()):
            name = _PART_NAMES.get(title, "db")
            amount = float(number) / (1 if name == "allocations" else 1000)
            request.parts[name] = request.parts.get(name, 0) + amount
            if queries:
                request.parts["queries"] = float(queries)
        self._ended.append((writer, self.collector.add(request)))

    def _close(self, writer: str) -> tuple[str, float | None, str]:
        """The action, time and target of the request that a ``Completed`` line ends."""
        if (own := self._open.get(writer)) is None:
            self._unpaired += 1
            return "", None, ""
        action = own.action if own.processing else ""
        number, clock, target = (own.processing or own.started).pop()
        own.has_threads |= own.has_just_completed
        own.has_just_completed = True
        if not own.started and not own.processing:
            self._longest = max(self._longest, self.begun - number)
            del self._open[writer]
        return action, clock, target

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
            late = sum(number > since for number, *_ in own.started)
            late += sum(own.has_threads or number > since for number, *_ in own.processing)
            recent += max(0, late - (own.has_raised and not own.has_threads))
        if self._unpaired > len(self.collector) / 2:  # The prefix varies within each request.
            every = max(0, self.begun - self.collector.statuses().total() - self.unrouted)
            return every, every
        return every, recent


def _writer(prefix: str) -> str:
    return request_id_in(prefix) or _VARYING.sub("", " ".join(_WRITER.findall(prefix))).strip()


class Scan:
    """What a log holds, so far."""

    def __init__(self, hints: Hints) -> None:
        self.rails = RailsLines(hints)
        self.collectors = {fields.RAILS: self.rails.collector}
        self.others: Counter[str] = Counter()  # The lines that are no part of a request, by kind.
        self.exceptions = 0  # Those that belong to no request with a status.
        self.broken = 0  # Lines that begin as a request's and cannot be read.
        self.semantic_starts = 0
        self.is_table = False  # Whether it has a column that only tables have.
        self._has_logged_fields = False
        self._layout_of = lru_cache(maxsize=256)(partial(fields.layout_of, hints=hints))
        stated = {"status": "status", "latency": "duration"} | fields.stated_roles(hints)
        self._words = [stated[role].rpartition(".")[2] for role in ("status", "latency")]

    @property
    def is_plainly_a_log(self) -> bool:
        return self._has_logged_fields or self.rails.begun > 0 or len(self.rails.collector) > 0

    def read(self, lines: Iterable[str]) -> Scan:
        """Most lines are of no interest, and ``in`` is the quickest way to see that."""
        (status, timing), other = self._words, 0
        for line in lines:
            if (
                "Started" in line
                or "Completed " in line
                or "Processing by " in line
                or status in line
                or timing in line
                or "_time" in line
                or "controller=" in line
                or "HTTP/" in line
                or "):" in line
                or "Record::" in line
                or "Error (" in line
            ):
                self._take(line)
            elif not line.isspace():
                other += 1
        self.others["other line"] += other
        return self

    def _take(self, line: str, depth: int = 0) -> None:
        if "\x1b" in line:
            line = _COLOUR.sub("", line)
        if '{"' in line and (record := fields.json_record(line)):
            if self._take_record(record) or self._unwrap(record, depth):
                return
            line = record.prefix  # Or else the object is a value, at the end of another layout.
        if not (self.rails.take(line) or self._take_text(line) or line.isspace()):
            self.others["other line"] += 1

    def _take_record(self, record: Record) -> bool:
        """Whether its fields are those of a request, or of something that is logged like one."""
        if (layout := self._layout_of(tuple(record.fields), record.syntax)) is None:
            return False
        if isinstance(request := layout.read(record), str):
            self.others[request] += 1
            return True
        if (collector := self.collectors.get(layout.source)) is None:
            collector = self.collectors[layout.source] = Collector(layout.source)
        collector.lines += 1
        if collector.add(request) is not None:
            collector.timings[request.timing] = layout.timings[request.timing]
            collector.status_field = layout.roles.get("status", "")
        if not self._has_logged_fields:
            self._tell_from_a_table(record, collector)
        return True

    def _tell_from_a_table(self, record: Record, collector: Collector) -> None:
        """Bare JSON Lines are a table, unless they are in a server's own words."""
        source, is_bare = collector.source, record.syntax == "json" and not record.prefix.strip()
        if is_bare and source in (fields.NGINX, fields.UNNAMED):
            self.is_table |= any(split_unit(name)[0] in _TABLE_COLUMNS for name in record.fields)
        if len(collector) and not self.is_table:
            self._has_logged_fields = (
                not (is_bare and source is fields.UNNAMED)
                or not _LOGGERS_FIELDS.isdisjoint(record.fields)
                or record.fields.get("response_time") == "-"
                or collector.latency[-1] >= 1e6  # Only nanoseconds are so.
            )

    def _unwrap(self, record: Record, depth: int) -> bool:
        """Docker, journald and JSON loggers put a whole line into one field."""
        get = record.fields.get
        message = next((text for text in map(get, _WRAPPED) if type(text) is str), None)
        if message is None or depth > 1:
            return False
        self.semantic_starts += message == "Started"
        stamp = get("timestamp") or get("@timestamp") or get("time") or ""
        writer = get("request_id") or get("named_tags.request_id") or get("pid") or ""
        first = message.strip().partition("\n")[0]
        self._take(f"{record.prefix}{stamp} [{writer}] {first}", depth + 1)
        return True

    def _take_text(self, line: str) -> bool:
        if "Parameters: " in line:  # These are the visitor's words.
            return False
        if (record := fields.text_record(line)) and self._take_record(record):
            return True
        if " -- Started -- " in line:
            self.semantic_starts += 1
        elif (found := _EXCEPTION.search(line)) and _reports_an_exception(found):
            self._take_exception(found[1], line[: found.start()])
        elif _BROKEN_RECORD.search(line[:2000]):
            self.broken += 1
        return False

    def _take_exception(self, kind: str, prefix: str) -> None:
        if kind == "ActionController::RoutingError":
            self.rails.not_routed(prefix)
            return
        apps = (each for each in self.collectors.values() if not each.source.is_proxy)
        rails, request_id = self.rails, request_id_in(prefix)
        reach = 3 if not len(rails.collector) else 16 if rails.has_overlaps else 1
        if not any(app.explains_exception(request_id, reach) for app in apps):
            self.exceptions += not rails.raised(prefix)


def _reports_an_exception(found: re.Match[str]) -> bool:
    """True of one line in each report. Rails 8 repeats its first line under a heading."""
    line, before = found.string, found.string[: found.start()]
    is_whole = line.rstrip().endswith("):")
    if before.endswith(_RAILS_8_HEADING):
        return is_whole
    runs_on = line.count("(") > line.count(")")  # Some messages take several lines.
    is_an_error = found[1].startswith("ActiveRecord::") or found[1].endswith("Error")
    return (is_whole or (runs_on and is_an_error)) and not _WORDS_BEFORE.search(before[-200:])
