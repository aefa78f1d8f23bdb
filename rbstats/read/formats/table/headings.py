"""What each column is for: by what the user says, else by a table of known headings."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache

from rbstats.errors import InputError, UsageError
from rbstats.model.metrics import PARTS, TIMING_NAMES, metric_of_heading
from rbstats.model.units import SECONDS, Unit, parse_unit
from rbstats.phrases import excerpt, listing, option
from rbstats.read.dates import TIME_OF_DAY, looks_like_a_date
from rbstats.read.formats.content import Hints
from rbstats.read.formats.table.cells import Column, Sheet, letters
from rbstats.read.formats.table.columns import has_statuses, is_a_flag
from rbstats.read.formats.table.numbers import holds_numbers, written_unit

ROLES = (
    "latency", "throughput", "rss", *PARTS, "status", "errors", "success", "exit_code", "requests",
    "size", "run", "variant", "benchmark", "endpoint", "start", "clock", "thread", "iteration",
    "seed", "block", "commit", "machine", "ruby", "checksum", "unit", "label",
)  # fmt: skip
"""Those that ``--column`` takes."""
TIMINGS = ("latency", "time")
"""Of a whole request or run. A `time`, unlike a `latency`, may be the length of a test."""
TIMES = (*TIMINGS, "statistic", "other_time")
SPEEDS = (*TIMINGS, "statistic", "throughput")
MEASURED = (*TIMES, "throughput", "rss", "value", "number", *PARTS)
SETTINGS = ("setting", "machine", "ruby", "commit", "seed", "block")
FAILURES = ("status", "exit_code", "errors", "success")
_KEYS = ("run", "variant", "benchmark", "seed", "block", "checksum", "thread")
_SINGLE = (*_KEYS, "status", "endpoint", "clock", "start", "size", "requests", "unit")
# Under one of these headings too, a column's label is named for its role.
_USUAL = {
    "status": "status statuscode httpstatus responsecode httpcode",
    "exit_code": "exitcode exitstatus",
    "start": "start starttime",
    "clock": "started startedat timestamp",
    "endpoint": "endpoint",
    "iteration": "iteration",
}

# Case, spaces and punctuation make no difference.
_NAMES = {
    "run": "run run_id run_number run_no run_nr run_num run_index",
    "variant": "variant",
    "benchmark": "benchmark",
    "seed": "seed",
    "block": "block",
    "checksum": "checksum",
    "thread": "thread thread_id",
    "iteration": "iteration iter seq sequence request_number request_no",
    "start": "start start_time",
    "clock": "started started_at timestamp date datetime ts clock epoch datum fecha",
    "interval": "second minute hour interval window bucket period",
    "endpoint": "endpoint path url uri route request_path request_uri request_url url_path"
    " url_effective http_route http_url http_target http_path controller_action",
    "exit_code": "exit_code exit_status exit return_code",
    "requests": "requests reqs total_requests requests_total request_count num_requests"
    " n_requests complete_requests completed_requests transactions hits iterations ops"
    " operations samples total_reqs",
    "size": "bytes bytes_sent body_bytes body_bytes_sent bytes_in size_download response_size"
    " response_bytes response_length resp_size answer_size content_length body_size",
    "commit": "commit commit_sha commit_hash commit_id sha git_sha revision rev version build"
    " build_number build_id night release",
    "machine": "machine host hostname",
    "ruby": "ruby ruby_version ruby_description",
    "setting": "threads workers processes concurrency connections users vus clients ractors"
    " rails rails_version allocator jit branch git config configuration server",
    "name": "name test test_name case scenario bench task label metric command script",
    "unit": "unit units",
    "label": "order index idx id no nr pid port rep repeat repetition replicate trial round"
    " attempt year source worker",
    "throughput": "throughput",
    "rss": "rss pss memory_rss vm_rss",
    "value": "value",
    "other_time": "sd startup",
    "db": "db db_time db_runtime db_duration database database_time sql_time active_record",
    "view": "view views view_time view_runtime view_duration",
    "gc": "gc gc_time gc_duration",
    "allocations": "allocations allocs allocated_objects",
    "queries": "queries query_count queries_count sql_queries db_queries sql_count",
}
_ROLE_OF = {letters(name): role for role, names in _NAMES.items() for name in names.split()}

_LATENCY = "latency|lat|rtt?|responsetime|reqtime|antwortzeit|latenz|latence|latencia|响应时间"
_REQUEST = "request|req|response|resp|service|reponse|respuesta|resposta|risposta"
_TIME = (
    f"{_LATENCY}|time|duration|dur|elapsed|took|runtime|wall(time)?|real(time)?|dauer|(lauf)?zeit"
    "|duree|temps|duracion|tiempo|duracao|tempo|durata|tijd|duur|время|耗时"
)
_WHOLE = f"{_TIME}|{_REQUEST}|http|total|overall|clock|taken|exec(ution)?|run|test|event|payload"
_WHOLE += "|server|e2e|de|di"
_STATISTIC = r"(t?p|perc)\d+|\d+(th|%)|mean|avg|average|med(ian)?|percentile|mittelwert|moyenne"
_ERRORS = (
    r"err(ors?|s|ored)?|fail(s|ed|ures?)?|timeouts|timedout|exceptions?|non(2xx|200)\w*|50[0-4]s?"
    r"|(http)?[45]xx|unsuccessful|refused|aborted|crash(es|ed)?|ko|fehler\w*|erreurs?|errores|erros"
)
# With one of these words, `error` is a margin or a setting.
_NO_MARGIN = (
    "(?!(std|standard|margin|max|limit|threshold|allowed|expected|rel(ative)?|fast|ignore|on|log"
    f"|file|path|mode|policy|zone|reporting|handler|tracker|min|{_TIME})$).*"
)
_ANSWERS = "responses|requests|reqs|answers|count|rate|iterations|connections"
_OF_A_STATUS = "http|response|resp|res|return|result|sc|final|payload|event|codigo|de"
# Any other heading has the first role for which one of its words is of the first kind, and the
# rest are of either kind. The cells settle whether an `outcome` is one.
_PHRASES = (
    ("statistic", _STATISTIC, rf"{_WHOLE}|\d+|%|p|line|pct|min|max"),
    ("latency", _LATENCY, _WHOLE),
    ("time", _TIME, _WHOLE),
    ("other_time", _TIME, ".*"),
    ("errors", f"({_ERRORS})%?", _NO_MARGIN),
    ("errors", "bad|invalid|dropped|rejected|lost|resets|unexpected", _ANSWERS),
    ("success", "(success(es|ful)?|succeeded|ok|passed|availability|2xx|erfolg)%?", _NO_MARGIN),
    ("status", "status|code|statuscode|statut|estado", _OF_A_STATUS),
    ("outcome", "healthy?|valid|verified|correct|completed|alive|timeout|response", "is|check"),
    ("outcome", "status|state|result|outcome|conclusion|code|rc", _NO_MARGIN),
    ("label", "id|version|port|pid", ".*"),
)
_WHEN = {"time", "timestamp", "ts", "date", "day", "epoch", "unix", "when", "at", "zeit", "start"}
_EARLIEST = 6e8  # As Unix time, 1989. As a duration, 19 years.


@dataclass(frozen=True, eq=False)
class Field:
    """A column and its role. One of unknown meaning is a `number` or `text`."""

    column: Column
    role: str
    name: str  # The heading, less its unit.
    unit: Unit | None  # That of the heading, or else of the first cell.
    stated: bool = False  # Whether the user gave it its role.

    @property
    def heading(self) -> str:
        return self.column.heading

    @property
    def typed(self) -> str:
        """The heading as one can give it to ``--column``, without quoting it."""
        return re.sub(r"[^\w.-]+", "_", self.heading).strip("_")[:60]

    @property
    def words(self) -> frozenset[str]:
        return frozenset(words_of(self.name))

    @property
    def label(self) -> str:
        """The name of the label that it gives."""
        if self.role in _KEYS or letters(self.name) in _USUAL.get(self.role, "").split():
            return "started" if self.role == "clock" else self.role
        return self.heading


@lru_cache(maxsize=1024)
def known_heading(heading: str) -> tuple[str, str, Unit | None]:
    """The role, name and unit that a heading gives. The role is empty if it is not known."""
    name, unit = metric_of_heading(heading)
    role = _ROLE_OF.get(letters(heading)) or _ROLE_OF.get(letters(name), "")
    if not role and (bare := parse_unit(name)) and bare.base == SECONDS:
        return "time", "", bare
    if role and (unit is None or role in (*MEASURED, "start", "clock", "size")):
        return role if not unit or unit.base == PARTS.get(role, unit.base) else "", name, unit
    words = words_of(name) + ("time",) * bool(unit and unit.base == SECONDS)
    role = next((role for role, *kinds in _PHRASES if _is_phrase(words, *kinds)), "")
    if unit and unit.base != SECONDS and role != "errors":
        return "throughput" if unit.is_rate else "number", name, unit
    is_of_a_request = role == "time" and any(re.fullmatch(_REQUEST, word) for word in words)
    return "latency" if is_of_a_request else role, name, unit


def _is_phrase(words: tuple[str, ...], key: str, others: str) -> bool:
    rest = [word for word in words if not re.fullmatch(key, word)]
    return len(rest) < len(words) and all(re.fullmatch(others, word) for word in rest)


@lru_cache(maxsize=1024)
def words_of(name: str) -> tuple[str, ...]:
    """A heading's words, without accents. `non-2xx` and `timed out` are one each."""
    plain = "".join(c for c in unicodedata.normalize("NFD", name) if not unicodedata.combining(c))
    return tuple(re.findall(r"[^\W_]+%?|%", re.sub(r"\b(non|timed)_", r"\1", plain.lower())))


def fields_of(sheet: Sheet, hints: Hints) -> list[Field]:
    stated = _stated_roles(sheet, hints)
    fields = [Field(column, *known_heading(column.heading)) for column in sheet.columns]
    is_alone = sum(field.role in (*SPEEDS, *TIMES) for field in fields) == 1
    for at, field in enumerate(fields):
        field = replace(field, unit=field.unit or written_unit(field.column))
        if role := stated.get(field.column):
            name = role if role in MEASURED else field.name
            fields[at] = replace(field, role=role, name=name, stated=True)
        else:
            fields[at] = replace(field, role=_role_by_cells(field, hints, is_alone))
    taken: dict[str, Field] = {}
    for field in sorted(fields, key=lambda f: (not f.stated, f.label not in (f.role, "started"))):
        # Of several columns for one role or metric, the stated or the usual one has it.
        first = taken.setdefault(field.role if field.role in _SINGLE else field.name, field)
        if first is field or field.stated:
            continue
        is_a_rival = field.role in ("run", "variant") and not first.stated
        if is_a_rival or first.heading == field.heading:
            flag = f", or pass {option('columns', {field.role: first.typed})}"
            raise InputError(
                f"the header: {excerpt(first.heading)} and {excerpt(field.heading)} name the same "
                f"thing. Rename or remove one{flag if first.heading != field.heading else ''}."
            )
        if first.stated or field.role in _SINGLE:
            is_flag = field.role == "status" and is_a_flag(field.column)
            fields[fields.index(field)] = replace(field, role="success" if is_flag else "label")
    return fields


def _stated_roles(sheet: Sheet, hints: Hints) -> dict[Column, str]:
    """Of a list of names for a role, one must be there."""
    stated: dict[Column, str] = {}
    for role, text in hints.columns.items():
        given = option("columns", {role: text})
        if role not in ROLES:
            close = get_close_matches(str(role), ROLES, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Use {listing(ROLES, len(ROLES))}."
            raise UsageError(f"{given}: there is no such role. {hint}")
        names = [str(text)] if sheet.find(str(text)) else str(text).split(",")
        if not (columns := [column for column in map(sheet.find, names) if column]):
            choices = listing((heading[:40] for heading in sheet.headings), 12)
            raise UsageError(f"{given}: the table has no such column. Choose from {choices}.")
        if stated.keys() & columns:
            raise UsageError(f"{given}: that column has another role. Give it one.")
        takes_all = role in ("errors", "success", "label", "commit", "variant")
        stated |= dict.fromkeys(columns if takes_all else columns[:1], role)
    return stated


def _role_by_cells(field: Field, hints: Hints, is_the_only_time: bool) -> str:
    """A heading's role, unless the cells show that it has another."""
    role, column = field.role, field.column
    if role in ("", "start", *TIMES) and _says_when(field, hints, is_the_only_time):
        return "clock"
    if role == "outcome" and field.words & {"status", "rc", "response"} and has_statuses(column):
        return "status"
    if role == "outcome" and is_a_flag(column):
        return {"timeout": "errors", "rc": "exit_code"}.get(field.name, "success")
    is_margin = any(re.fullmatch(r"±.*|\d*[.,]\d*[1-9]\d*", cell) for cell in column.sample[:20])
    if role in ("", "outcome") or (field.name in ("error", "err") and is_margin):
        unit = field.unit or Unit("")
        role = "throughput" if unit.is_rate else "other_time" if unit.base == SECONDS else "number"
        return role if holds_numbers(column) else "text"
    if role in (*MEASURED, "requests", "size") and field.name not in TIMING_NAMES:
        # `runtime` may be a timing, or the name of a Ruby.
        return role if any(re.match(r"\W{0,3}\d", cell) for cell in column.sample) else "label"
    return role


def _says_when(field: Field, hints: Hints, is_the_only_time: bool) -> bool:
    """`10:05` is a duration under `elapsed`. Under `time` it is one only if nothing else is."""
    sample, is_when = field.column.sample[:20], bool(field.words & _WHEN) or not field.name
    if sample and all(map(looks_like_a_date, sample)):
        return is_when or bool(field.role) or len(sample) > 1
    if not (sample and is_when) or field.role == "latency":
        return False
    if all(map(TIME_OF_DAY.fullmatch, sample)):
        is_late = all(re.match(r"(?!00)\d\d:\d\d:|\d\d:\d\d$|.*[Mm]$", cell) for cell in sample)
        return field.role not in TIMES or (is_late and not is_the_only_time)
    unit = field.unit or (hints.unit if is_the_only_time else None) or Unit(SECONDS)
    least = min(float(c) if re.fullmatch(r"\d{1,20}(\.\d+)?", c) else 0 for c in sample)
    return not (field.role == "start" and field.unit) and unit.convert(least) > _EARLIEST
