"""A line's named fields, from behind any prefix, and the request that they describe."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec

from rbstats.model.metrics import PARTS
from rbstats.model.requests import NO_ANSWER
from rbstats.model.units import BYTES, MILLISECONDS, SECONDS, Unit, parse_unit, split_unit
from rbstats.read.dates import moment_in
from rbstats.read.formats.content import Hints
from rbstats.read.formats.logs.endpoints import endpoint_of

_REQUEST_ID = re.compile(r"\[([0-9a-f]{8}[0-9a-f-]{8,32})\]")
UNNAMED_TIME = "the largest time at the line's end"

_STRING = r'"(?:[^"\\]|\\.)*+"'
# nginx lists the time of each upstream that it tried: "0.100, 0.200 : 0.300".
_LISTED = r"(?:(?:\d{1,6}\.\d{3}|-)(?:, | : )(?=[\d-]))*+"
_PAIR = re.compile(rf"(?<![^\s\"])([\w.#@-]++)=({_STRING}|'[^']*+'(?!\S)|{_LISTED}\S*)")
_LABELLED = re.compile(r"([\w.-]+):(.*)")
_COMBINED = re.compile(
    r'\[(\d\d/\w{3}/\d{4}:[^]]{8,20}|\d{4}-\d\d-\d\dT[^]]{8,25})\] (?:[^\s"]+ )?'
    rf"({_STRING}) (\d{{3}}) (\d+|-)"
)
_WORD = re.compile(rf"([\w.-]++)[=:]({_STRING}|{_LISTED}\S*)|({_STRING}|{_LISTED}\S+)")
_SECONDS = re.compile(rf'"?{_LISTED}\d{{1,6}}\.\d{{3,4}}[",]?')  # Rack prints four places.
_SEMANTIC = re.compile(r"\((\d[\d.dhms ]{1,20})\) (\S+) -- Completed #(\S+)")
_RUBY_PAIR = re.compile(rf'(?<![\w"]):?(\w++)(?:: | ?=> ?)({_STRING}|[\w.-]+)|{_STRING}')
_decode = msgspec.json.Decoder(dict[str, Any]).decode

_APP_TIMES = "duration_ms duration measure#page.duration"
_NGINX_TIMES = "request_time reqtime rt upstream_response_time apptime urt"
_LOOSE_TIMES = (
    "request_time_ms reqtime_microsec response_time_ms response_time latency_ms latency dur"
)
_ROLES = {
    # Datadog's `status` is the line's level.
    "status": "http.status_code status status_code http_status response_status response_code code",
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


@dataclass(frozen=True, eq=False)
class Source:
    """A program that writes a line for each request."""

    name: str
    format: str
    is_proxy: bool = False  # It stands before the app, and so sees what the app never answered.


RAILS = Source("Rails", "rails-log")
LOGRAGE = Source("lograge", "rails-log")
SEMANTIC_LOGGER = Source("semantic_logger", "rails-log")
NGINX = Source("nginx", "nginx-log", is_proxy=True)
ROUTER = Source("Heroku's router", "heroku-router", is_proxy=True)
KAMAL = Source("kamal-proxy", "kamal-proxy", is_proxy=True)
UNNAMED = Source("an unnamed program", "rails-log")


class Record(NamedTuple):
    fields: dict[str, Any]
    syntax: Literal["json", "pairs", "combined"]
    prefix: str = ""


class Request(msgspec.Struct, gc=False):
    """What the line that ends a request says of it."""

    status: int | None
    latency: float = math.nan
    stamp: float | None = None
    id: str = ""
    parts: dict[str, float] = {}
    tags: dict[str, str] = {}
    timing: str = ""  # The field that gave the latency.
    is_thrown: bool = False  # Ended by `throw`, as Devise and Warden do.


def request_id_in(prefix: str) -> str:
    """What ``config.log_tags = [:request_id]`` puts before each line; or else nothing."""
    return found[1] if (found := _REQUEST_ID.search(prefix)) else ""


def json_record(line: str) -> Record | None:
    """The object with which the line ends."""
    start = line.find('{"')
    if start < 0 or not line.rstrip().endswith("}"):
        return None
    # Unless told escape=json, nginx writes \x22, which JSON lacks.
    text = re.sub(r"(?<!\\)\\x", r"\\u00", line[start:]) if "\\x" in line else line[start:]
    try:
        return Record(_flattened(_decode(text)), "json", line[:start])
    except (msgspec.DecodeError, RecursionError):
        return None


def _flattened(fields: dict[str, Any]) -> dict[str, Any]:
    """With the members of inner objects, as ``payload.status``; but not a visitor's parameters."""
    for name in [name for name, value in fields.items() if type(value) is dict]:
        inner = fields.pop(name)
        if name not in ("params", "headers") and name.count(".") < 2:
            fields |= _flattened({f"{name}.{key}": value for key, value in inner.items()})
    return fields


def text_record(line: str) -> Record | None:
    if " -- Completed #" in line and (found := _SEMANTIC.search(line)):
        return _semantic(line, found)
    if "] " in line and '" ' in line and (found := _COMBINED.search(line)):
        return _combined(line, found)
    if "\t" in line and (record := _labelled(line)):
        return record
    return _pairs(line) if "=" in line else None


def _pairs(line: str) -> Record | None:
    """The first of a name counts, since a visitor's parameters come later."""
    if (first := _PAIR.search(line)) is None:
        return None
    pairs = _PAIR.findall(line, first.start())
    fields = dict(pairs)
    if len(fields) < len(pairs) or '"' in line:
        fields = {name: value.strip('"') for name, value in reversed(pairs)}
    time = fields.get("time", "")
    if len(time) == len("2026-01-01") and "-" in time:  # Ruby's Time#to_s holds spaces.
        fields["time"] = line.partition(" time=")[2][:25]
    return Record(fields, "pairs", line[: first.start()])


def _labelled(line: str) -> Record | None:
    """LTSV: ``name:value``, parted by tabs."""
    cells = line.rstrip("\n").split("\t")
    prefix = ""
    if not _LABELLED.match(cells[0]) or cells[0][0].isdigit():
        prefix, _, cells[0] = cells[0].rpartition(" ")
    found = [pair for cell in cells if (pair := _LABELLED.match(cell)) and not cell[0].isdigit()]
    return Record({pair[1]: pair[2] for pair in found}, "pairs", prefix) if found[1:] else None


def _combined(line: str, found: re.Match[str]) -> Record:
    values = found[1], found[2][1:-1], found[3], found[4]
    fields: dict[str, Any] = dict(zip(("time", "request", "status", "bytes"), values, strict=True))
    times = []
    for name, value, word in _WORD.findall(line, found.end()):
        if name:
            fields.setdefault(name, value.strip('"'))
        elif _SECONDS.fullmatch(word):
            times.append(_total(word))
    # Whatever their order, $request_time holds all the others, such as the time to connect.
    fields[UNNAMED_TIME] = max(times, default="-")
    return Record(fields, "combined")


def _total(listed: str) -> float:
    """Of several upstreams. Two that agree are rather the request's time, then its upstream's."""
    times = [float(each) for each in re.findall(r"[\d.]+", listed)]
    agree = len(times) == 2 and abs(times[0] - times[1]) < 0.0025
    return times[0] if agree else round(sum(times), 4)


def _semantic(line: str, found: re.Match[str]) -> Record:
    prefix = line[: found.start()]
    pairs = _RUBY_PAIR.findall(line, found.end()) + _RUBY_PAIR.findall(prefix)
    fields = {f"payload.{name}": value.strip('"') for name, value in reversed(pairs) if name}
    fields |= {"duration": found[1], "payload.controller": found[2], "payload.action": found[3]}
    return Record(fields, "pairs", prefix)


@dataclass(frozen=True)
class Layout:
    """The roles of one set of fields. A log has few sets, so each is worked out once."""

    source: Source
    timings: dict[str, Unit | None]  # Each with the unit of its bare numbers, if anything says.
    roles: dict[str, str]
    parts: list[tuple[str, str, Unit]]
    tags: dict[str, str]
    is_job: bool
    wants_targets: bool

    def read(self, record: Record) -> Request | str:
        """The request; or what else the line is."""
        fields = record.fields
        words = {role: _text(fields[name]) for role, name in self.roles.items()}
        status = _STATUSES.get(words.get("status", ""))
        if self.source is ROUTER and fields.get("at") == "error":
            # An answer that broke off keeps the status with which it began.
            status = 503 if status is None else status if status >= 500 else NO_ANSWER
        if other := self._other_kind(words, status):
            return other
        request = Request(
            status,
            math.nan,
            moment_in(words.get("time", "")) or moment_in(record.prefix),
            words.get("request_id") or request_id_in(record.prefix),
            {part: _amount(fields[name], unit) for part, name, unit in self.parts},
            {tag: _text(fields[name]) for tag, name in self.tags.items()},
        )
        request.tags["endpoint"] = _endpoint(words)
        if self.wants_targets:
            method, path = _method_and_path(words)
            request.tags["target"] = path if method == "GET" else ""
        for name, unit in self.timings.items():  # An upstream's is "-" if the proxy answered.
            if (seconds := _amount(fields[name], unit or _AS_WRITTEN)) >= 0:
                request.latency, request.timing = seconds, name
                break
        if self.source is LOGRAGE and status == 0:
            request.is_thrown = not fields.get(self.roles.get("error", ""))
            request.status = 401 if request.is_thrown else 500
        return request

    def _other_kind(self, words: dict[str, str], status: int | None) -> str:
        method, controller = words.get("method"), words.get("controller", "")
        if not self.source.is_proxy and method not in _METHODS:
            if self.is_job or controller.endswith(("Job", "Mailer")):
                return "job"
            # lograge gives these an empty method, and the status 200.
            if method in ("", "{}") or controller.endswith(("Channel", "Connection")):
                return "Action Cable event"
        if self.source is UNNAMED and status is None:
            return "other line"
        # Its time is the life of the connection.
        return "WebSocket" if status == _SWITCHING_PROTOCOLS else ""


def layout_of(names: tuple[str, ...], syntax: str, hints: Hints) -> Layout | None:
    """None if a line with these fields is no request."""
    known = {_short(name): name for name in reversed(names)} | {n.lower(): n for n in names}
    roles = {role: found[0] for role, words in _ROLES.items() if (found := _among(known, words))}
    source, timings = _source(known, roles, syntax)
    tags = {tag: known[tag] for tag in (*VERSION_TAGS, *_PLACE_TAGS) if tag in known}
    if source is NGINX and syntax == "pairs":
        tags.pop("host", None)  # In LTSV it is the visitor's address.
    for role, name in stated_roles(hints).items():
        stated = known.get(name.lower(), "")
        if role == "latency":
            timings = [stated] if stated else []
        elif stated:
            (roles if role in _ROLES else tags)[role] = stated
        elif role == "status":
            roles.pop(role, None)
    if source is UNNAMED and not (timings and "status" in roles):
        return None
    parts = []
    for part, base in {**PARTS, "size": BYTES}.items():
        if name := roles.pop(part, ""):
            unit = (split_unit(name)[1] or MILLISECONDS) if base == SECONDS else _AS_WRITTEN
            parts.append((part, name, unit))
    units = {name: _unit(name, source, syntax, hints) for name in timings}
    is_job = not _JOB_FIELDS.isdisjoint(known)
    return Layout(source, units, roles, parts, tags, is_job, hints.targets)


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
    if record.syntax == "json" or _among(fields, _ROLES["status"]):
        return {"latency": times[0]}  # JSON Lines without a status are read as a table.
    others = {name: value for name, value in fields.items() if name != times[0]}
    statuses = [name for name, value in others.items() if _STATUSES.get(value, 0) >= 200]
    return {"latency": times[0], "status": statuses[0]} if statuses else {}


def stated_roles(hints: Hints) -> dict[str, str]:
    return {_OTHER_WORDS.get(role, role): name for role, name in hints.columns.items()}


def _source(known: dict[str, str], roles: dict[str, str], syntax: str) -> tuple[Source, list[str]]:
    """Who writes such fields, and which of them may hold its timing, the best first."""
    if "service" in known and "connect" in known and ("dyno" in known or "at" in known):
        return ROUTER, [known["service"]]
    if known.keys() >= {"service", "target", "duration", "path", "status"}:
        return KAMAL, [known["duration"]]
    app, nginx, loose = (_among(known, each) for each in (_APP_TIMES, _NGINX_TIMES, _LOOSE_TIMES))
    if app and "controller" in roles and "action" in roles:
        is_semantic = roles["controller"].startswith("payload.") or "duration_ms" in known
        return SEMANTIC_LOGGER if is_semantic else LOGRAGE, app[:1]
    if syntax == "combined":
        return NGINX, (nginx + loose) or [UNNAMED_TIME]
    if "status" in roles and (nginx or ("response_time" in known and known.keys() & _NGINX_FIELDS)):
        return NGINX, nginx + loose
    return UNNAMED, (app + loose)[:1]


def _short(name: str) -> str:
    return (name.partition(".")[2] if name.startswith(_INNER) else name).lower()


def _among(known: dict[str, str], words: str) -> list[str]:
    return [known[word] for word in words.split() if word in known]


def _unit(name: str, source: Source, syntax: str, hints: Hints) -> Unit | None:
    name = _short(name)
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


def _endpoint(words: dict[str, str]) -> str:
    if words.get("controller") and words.get("action") and "endpoint" not in words:
        return f"{words['controller']}#{words['action']}"
    if route := words.get("endpoint"):
        return endpoint_of("", route) if route[0] == "/" else route
    return endpoint_of(*_method_and_path(words))


def _method_and_path(words: dict[str, str]) -> tuple[str, str]:
    method, path = words.get("method", ""), words.get("path", "")
    if len(request := words.get("request", "").split()) > 1:
        method, path = method or request[0], path or request[1]
    return method, path
