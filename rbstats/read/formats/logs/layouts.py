"""What a line's fields mean: who wrote them, and which are the timing, the status and the rest."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rbstats.model.metrics import PARTS
from rbstats.model.requests import NO_ANSWER
from rbstats.model.units import BYTES, MILLISECONDS, SECONDS, Unit, parse_unit, split_unit
from rbstats.read.dates import moment_in
from rbstats.read.formats.content import Hints
from rbstats.read.formats.logs.collector import (
    KAMAL,
    LOGRAGE,
    NGINX,
    ROUTER,
    SEMANTIC_LOGGER,
    UNNAMED,
    Collector,
    Source,
)
from rbstats.read.formats.logs.endpoints import endpoint_of
from rbstats.read.formats.logs.records import UNNAMED_TIME, Record, Syntax, request_id_in

_APP_TIMES = "duration_ms duration measure#page.duration"
_NGINX_TIMES = "request_time reqtime rt upstream_response_time apptime urt"
_LOOSE_TIMES = (
    "request_time_ms reqtime_microsec response_time_ms response_time latency_ms latency dur"
)
_ROLES = {
    "status": "status status_code http_status response_status response_code http.status_code code",
    "endpoint": "route",
    "controller": "controller",
    "action": "action",
    "method": "method request_method http.method",
    "path": "path uri request_uri url http.url http.url_details.path",
    "request": "request req",
    "time": "timestamp @timestamp time time_iso8601 msec time_local ts",
    "request_id": "request_id req_id uuid",
    "size": "body_bytes_sent body_bytes bytes size bytes_sent resp_content_length",
    "error": "error",
    "db": "db db_runtime measure#page.db",
    "view": "view view_runtime measure#page.view",
    "gc": "gc gc_time",
    "allocations": "allocations",
    "queries": "queries queries_count query_count db_query_count",
}
_OTHER_WORDS = {"started": "time", "start": "time", "timestamp": "time", "timing": "latency"}
# Only these are kept, for other fields may say who the visitor was.
VERSION_TAGS = ("revision", "release", "version", "commit", "sha", "git_sha", "branch", "variant")
_PLACE_TAGS = ("host", "hostname", "dyno", "pod", "server", "region")
_JOB_FIELDS = {"jid", "job", "job_id", "job_class", "job_name", "queue_name"}
_NGINX_FIELDS = {"uri", "request_uri", "remote_addr", "time_local", "time_iso8601"}
_INNER = ("payload.", "named_tags.", "@fields.", "message.", "data.")
_SPAN = re.compile(r"(\d{1,12}(?:\.\d+)?) ?([a-z\N{MICRO SIGN}]*)")
_NO_UPSTREAM = re.compile(r"-(?![\d.])")
_LIKE_A_TIMING = re.compile(r"(?i)time|dur|took|elapsed|latency|(?:^|_)[mun]?s$")
_LONG_UNITS = {"m": Unit(SECONDS, 60), "h": Unit(SECONDS, 3600), "d": Unit(SECONDS, 86400)}
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_STATUSES = {str(code): code for code in (0, *range(100, 600))} | {"000": 0}
_SWITCHING_PROTOCOLS = 101
_AS_WRITTEN = Unit(SECONDS)
NANOSECONDS = Unit(SECONDS, per=10**9)


@dataclass(frozen=True)
class Layout:
    """The roles of one set of fields. A log has few sets, so each is worked out once."""

    source: Source
    timings: tuple[tuple[str, Unit], ...]  # The first that holds a number counts.
    roles: Mapping[str, str]
    parts: tuple[tuple[str, str, Unit], ...]
    tags: tuple[tuple[str, str], ...]
    is_job: bool
    is_unit_assumed: bool

    def add(self, record: Record, collector: Collector) -> str:
        """Collect the request; or say what else the line is."""
        fields, roles = record.fields, self.roles
        words = {role: fields[name] for role, name in roles.items()}
        status = self._status(words, fields, collector)
        if other := self._other_kind(words, status):
            return other
        collector.lines += 1
        latency = self._latency(fields, collector)
        if status is None:
            collector.without_status += 1
        elif math.isnan(latency):
            collector.untimed[status] += 1
        else:
            stamp = moment_in(str(words.get("time"))) or moment_in(record.prefix)
            parts = {part: _amount(fields[name], unit) for part, name, unit in self.parts}
            tags = {tag: _text(fields[name]) for tag, name in self.tags}
            tags["endpoint"] = _endpoint(words)
            request_id = _text(words.get("request_id")) or request_id_in(record.prefix)
            collector.add(latency, status, stamp, request_id, parts, tags)
        return ""

    def _other_kind(self, words: dict[str, Any], status: int | None) -> str:
        if not self.source.is_proxy and str(words.get("method")) not in _METHODS:
            if self.is_job or str(words.get("controller")).endswith(("Job", "Mailer")):
                return "job"
            # lograge gives these an empty method, and the status 200.
            is_cable = str(words.get("controller")).endswith(("Channel", "Connection"))
            if is_cable or words.get("method", "absent") in (None, "", "{}"):
                return "Action Cable event"
        if self.source is UNNAMED and status is None:
            return "other line"
        # Its time is the life of the connection.
        return "WebSocket" if status == _SWITCHING_PROTOCOLS else ""

    def _status(
        self, words: dict[str, Any], fields: dict[str, Any], collector: Collector
    ) -> int | None:
        status = _STATUSES.get(str(words.get("status")))
        if self.source is ROUTER and fields.get("at") == "error":
            # An answer that broke off keeps the status with which it began.
            status = 503 if status is None else status if status >= 500 else NO_ANSWER
        if status is None:
            return None
        collector.status_field = self.roles.get("status", "")
        if status or self.source is not LOGRAGE:
            return status
        if words.get("error"):
            return 500
        collector.thrown += 1
        return 401

    def _latency(self, fields: dict[str, Any], collector: Collector) -> float:
        for name, unit in self.timings:
            if (seconds := _amount(fields[name], unit)) >= 0:
                collector.timing_fields[name] = unit
                collector.is_unit_assumed |= self.is_unit_assumed
                return seconds
        return math.nan


def layout_of(names: tuple[str, ...], syntax: Syntax, hints: Hints) -> Layout | None:
    """None if a line with these fields is no request."""
    known = {_short(name): name for name in reversed(names)} | {n.lower(): n for n in names}
    roles = {role: found[0] for role, words in _ROLES.items() if (found := _among(known, words))}
    if "http.status_code" in known:  # Datadog's `status` is the line's level.
        roles["status"] = known["http.status_code"]
    source, timings = _source(known, roles, syntax)
    tags = {tag: known[tag] for tag in (*VERSION_TAGS, *_PLACE_TAGS) if tag in known}
    if source is NGINX and syntax == "pairs":
        tags.pop("host", None)  # In LTSV it is the visitor's address.
    for role, name in stated_roles(hints).items():
        stated = _among(known, name.lower())
        if role == "latency":
            timings = stated
        elif stated:
            (roles if role in _ROLES else tags)[role] = stated[0]
        elif role == "status":
            roles.pop(role, None)
    if source is UNNAMED and not (timings and "status" in roles):
        return None
    units = [_unit(_short(name), source, syntax, hints) for name in timings]
    bases = {**PARTS, "size": BYTES}
    parts = [(part, roles.pop(part), base) for part, base in bases.items() if part in roles]
    return Layout(
        source,
        tuple((name, unit or _AS_WRITTEN) for name, unit in zip(timings, units, strict=True)),
        roles,
        tuple((part, name, _part_unit(name, base)) for part, name, base in parts),
        tuple(tags.items()),
        is_job=not _JOB_FIELDS.isdisjoint(known),
        is_unit_assumed=None in units[:1],
    )


def likely_columns(record: Record) -> dict[str, str]:
    """What the user would have to state, if this line is a request in words of its own."""
    fields = {name: str(value) for name, value in record.fields.items() if name != UNNAMED_TIME}
    times = [
        name
        for name, value in fields.items()
        if _LIKE_A_TIMING.search(name) and _amount(value, _AS_WRITTEN) >= 0 and not moment_in(value)
    ]
    if not times:
        return {}
    if record.syntax == "json" or _among(dict(fields), _ROLES["status"]):
        return {"latency": times[0]}  # JSON Lines without a status are read as a table.
    others = {name: value for name, value in fields.items() if name != times[0]}
    statuses = [name for name, value in others.items() if _STATUSES.get(value, 0) >= 200]
    return {"latency": times[0], "status": statuses[0]} if statuses else {}


def stated_roles(hints: Hints) -> dict[str, str]:
    return {_OTHER_WORDS.get(role, role): name for role, name in hints.columns.items()}


def _source(
    known: dict[str, str], roles: dict[str, str], syntax: Syntax
) -> tuple[Source, list[str]]:
    """Who writes such fields, and which of them hold its timing."""
    if "service" in known and "connect" in known and ("dyno" in known or "at" in known):
        return ROUTER, [known["service"]]
    if known.keys() >= {"service", "target", "duration", "path", "status"}:
        return KAMAL, [known["duration"]]
    if "controller" in roles and "action" in roles and (times := _among(known, _APP_TIMES)):
        is_semantic = roles["controller"].startswith("payload.") or "duration_ms" in known
        return SEMANTIC_LOGGER if is_semantic else LOGRAGE, times[:1]
    times, loose = _among(known, _NGINX_TIMES), _among(known, _LOOSE_TIMES)
    if syntax == "combined":
        return NGINX, (times + loose) or [UNNAMED_TIME]
    if "status" in roles and (times or ("response_time" in known and known.keys() & _NGINX_FIELDS)):
        return NGINX, times + loose
    return UNNAMED, (_among(known, _APP_TIMES) + loose)[:1]


def _short(name: str) -> str:
    return (name.partition(".")[2] if name.startswith(_INNER) else name).lower()


def _among(known: dict[str, str], words: str) -> list[str]:
    return [known[word] for word in words.split() if word in known]


def _unit(name: str, source: Source, syntax: Syntax, hints: Hints) -> Unit | None:
    """The unit of a timing that is a bare number; None if nobody says."""
    written = split_unit(name.replace("microsec", "us"))[1]
    if written is not None and written.base == SECONDS:
        return written
    if name in _NGINX_TIMES.split() or name == UNNAMED_TIME:
        return _AS_WRITTEN
    if source is KAMAL:
        return NANOSECONDS
    stated = hints.unit if hints.unit and hints.unit.base == SECONDS else None
    if name == "dur":  # As Thruster and Server-Timing have it.
        return stated or MILLISECONDS
    # Of the programs that write JSON, each has its own idea of a duration's unit.
    is_like_rails = source is not UNNAMED or (syntax != "json" and stated is None)
    is_rails_name = name in f"service {_APP_TIMES} {_ROLES['db']} {_ROLES['view']}".split()
    return MILLISECONDS if is_rails_name and is_like_rails else stated


def _part_unit(name: str, base: str) -> Unit:
    return (split_unit(name)[1] or MILLISECONDS) if base == SECONDS else _AS_WRITTEN


def _amount(value: Any, unit: Unit) -> float:
    """A number; or text such as ``23ms``, ``1m 5s`` or nginx's ``0.1, 0.2``, added up; or NaN."""
    try:
        number = float(value)
    except (ValueError, TypeError, OverflowError):
        if not isinstance(value, str) or _SPAN.sub("", _NO_UPSTREAM.sub("", value)).strip(" ,:"):
            return math.nan
        spans = [
            (float(digits), (_LONG_UNITS.get(word) or parse_unit(word)) if word else unit)
            for digits, word in _SPAN.findall(value)
        ]
        return sum(own.convert(n) if own else math.nan for n, own in spans) if spans else math.nan
    return unit.convert(number) if abs(number) < 1e15 and value is not True else math.nan


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _endpoint(words: dict[str, Any]) -> str:
    if words.get("controller") and words.get("action") and "endpoint" not in words:
        return f"{words['controller']}#{words['action']}"
    if route := _text(words.get("endpoint")):
        return endpoint_of("", route) if route[0] == "/" else route
    method, path = _text(words.get("method")), _text(words.get("path"))
    if len(request := _text(words.get("request")).split()) > 1:
        method, path = method or request[0], path or request[1]
    return endpoint_of(method, path)
