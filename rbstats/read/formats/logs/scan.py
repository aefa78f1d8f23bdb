"""One pass over a log's lines, which hands each to the source that wrote it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache, partial

from rbstats.model.units import split_unit
from rbstats.read.formats.content import Hints
from rbstats.read.formats.logs.collector import NGINX, RAILS, UNNAMED, Collector, Source
from rbstats.read.formats.logs.layouts import layout_of, stated_roles
from rbstats.read.formats.logs.rails import RailsLines
from rbstats.read.formats.logs.records import Record, json_record, request_id_in, text_record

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


class Scan:
    """What a log holds, so far."""

    def __init__(self, hints: Hints) -> None:
        self.rails = RailsLines()
        self.collectors: dict[Source, Collector] = {RAILS: self.rails.collector}
        self.others: Counter[str] = Counter()  # The lines that are no part of a request, by kind.
        self.exceptions = 0  # Those that belong to no request with a status.
        self.broken = 0  # Lines that begin as a request's and cannot be read.
        self.semantic_starts = 0
        self.is_table = False  # Whether it has a column that only tables have.
        self.is_plainly_a_log = False
        self.fields: dict[str, None] = {}  # Their names, for a message.
        self._layout_of = lru_cache(maxsize=256)(partial(layout_of, hints=hints))
        stated = {"status": "status", "latency": "duration"} | stated_roles(hints)
        self._words = [stated[role].rpartition(".")[2] for role in ("status", "latency")]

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

    def take_record(self, record: Record) -> bool:
        """Whether its fields are those of a request, or of something that is logged like one."""
        layout = self._layout_of(tuple(record.fields), record.syntax)
        if len(self.fields) < 40:
            self.fields |= dict.fromkeys(record.fields)
        if layout is None:
            return False
        if (collector := self.collectors.get(layout.source)) is None:
            collector = self.collectors[layout.source] = Collector(layout.source)
        if kind := layout.add(record, collector):
            self.others[kind] += 1
        elif not self.is_plainly_a_log:
            self._weigh(record, layout.source, collector)
        return True

    def _weigh(self, record: Record, source: Source, collector: Collector) -> None:
        """Bare JSON Lines are a table, unless they are in a server's own words."""
        is_bare = record.syntax == "json" and not record.prefix.strip()
        if is_bare and source in (NGINX, UNNAMED):
            self.is_table |= any(split_unit(name)[0] in _TABLE_COLUMNS for name in record.fields)
        is_logged = not is_bare or not _LOGGERS_FIELDS.isdisjoint(record.fields)
        is_known = source is not UNNAMED or is_logged or record.fields.get("response_time") == "-"
        is_known |= len(collector) > 0 and collector.latency[-1] >= 1e6  # Only nanoseconds are so.
        self.is_plainly_a_log = is_known and len(collector) > 0 and not self.is_table

    def _take(self, line: str, depth: int = 0) -> None:
        if "\x1b" in line:
            line = _COLOUR.sub("", line)
        if '{"' in line and (record := json_record(line)):
            if self.take_record(record) or self._unwrap(record, depth):
                return
            line = record.prefix  # Or else the object is a value, at the end of another layout.
        if not (self._take_rails(line) or self._take_fields(line) or line.isspace()):
            self.others["other line"] += 1

    def _unwrap(self, record: Record, depth: int) -> bool:
        """Docker, journald and JSON loggers put a whole line into one field."""
        fields = record.fields
        message = next((fields[name] for name in _WRAPPED if type(fields.get(name)) is str), None)
        if message is None or depth > 1:
            return False
        if message == "Started":
            self.semantic_starts += 1
        stamp = fields.get("timestamp") or fields.get("@timestamp") or fields.get("time") or ""
        writer = (
            fields.get("request_id") or fields.get("named_tags.request_id") or fields.get("pid")
        )
        first = message.strip().partition("\n")[0]
        self._take(f"{record.prefix}{stamp} [{writer or ''}] {first}", depth + 1)
        return True

    def _take_rails(self, line: str) -> bool:
        rails = self.rails
        is_own = (
            ("Started " in line and rails.started(line))
            or ("Processing by " in line and rails.processing(line))
            or ("Completed " in line and rails.completed(line))
        )
        if is_own:
            self.is_plainly_a_log |= rails.begun > 0 or len(rails.collector) > 0
        return is_own

    def _take_fields(self, line: str) -> bool:
        if "Parameters: " in line:  # These are the visitor's words.
            return False
        if (record := text_record(line)) and self.take_record(record):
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
