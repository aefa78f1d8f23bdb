"""What each column of a table is for: by what the user says, else by its heading and its cells."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache

from rbstats.errors import InputError, UsageError
from rbstats.model.metrics import PARTS, TIMING_NAMES, metric_of_heading
from rbstats.model.units import SECONDS, Unit, parse_unit
from rbstats.phrases import excerpt, listing, option
from rbstats.read.formats.content import Hints
from rbstats.read.formats.table.cells import Column, Sheet, is_a_row_of_units, letters
from rbstats.read.formats.table.columns import has_statuses
from rbstats.read.formats.table.dates import TIME_OF_DAY, looks_like_a_date
from rbstats.read.formats.table.failures import is_yes_or_no, tells_an_outcome
from rbstats.read.formats.table.numbers import looks_like_a_timing, looks_numeric, written_unit


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _by_name(names: Mapping[str, str]) -> dict[str, str]:
    return {letters(name): role for role, each in names.items() for name in each.split()}


# A column with one of these names gives a label named for its role.
_USUAL = _by_name(
    {
        "run": "run run_id run_number",
        "variant": "variant",
        "seed": "seed",
        "block": "block",
        "status": "status status_code http_status response_code http_code",
        "thread": "thread thread_id",
        "start": "start start_time",
        "started": "started started_at timestamp",
        "iteration": "iteration",
        "endpoint": "endpoint",
        "benchmark": "benchmark",
        "exit_code": "exit_code exit_status",
        "checksum": "checksum",
    }
)
# And with one of these, a label under its own heading.
_OTHER = _by_name(
    {
        "run": "run_no run_nr run_num run_index",
        "iteration": "iter seq sequence request_number request_no",
        "endpoint": "path url uri route request_path request_uri request_url url_path url_effective"
        " http_route http_url http_target http_path controller_action",
        "exit_code": "exit rc return_code",
        "requests": "requests reqs total_requests requests_total request_count num_requests"
        " n_requests complete_requests completed_requests transactions hits iterations ops"
        " operations samples total_reqs",
        "size": "bytes bytes_sent body_bytes body_bytes_sent bytes_in size_download response_size"
        " response_bytes response_length resp_size answer_size content_length body_size",
        "commit": "commit commit_sha commit_hash commit_id sha git_sha revision rev version build"
        " build_number build_id night release",
        "setting": "threads workers processes concurrency connections users vus clients ractors"
        " ruby ruby_version rails rails_version allocator jit branch git config configuration"
        " server host machine",
        "name": "name test test_name case scenario bench task label metric command script",
        "unit": "unit units",
        "label": "order index idx id no nr pid port rep repeat repetition replicate trial round"
        " attempt year source worker",
    }
)
_PART_NAMES = _by_name(
    {
        "db": "db db_time db_runtime db_duration database database_time sql_time active_record",
        "view": "view views view_time view_runtime view_duration",
        "gc": "gc gc_time gc_duration",
        "allocations": "allocations allocs allocated_objects",
        "queries": "queries query_count queries_count sql_queries db_queries sql_count",
    }
)
_LATENCY = _words(
    "latency lat rt rtt request req response resp service responsetime reqtime"
    " antwortzeit latenz latence latencia reponse respuesta resposta risposta 响应时间"
)
_TIMING = _words(
    "latency lat rt rtt duration dur elapsed time took runtime wall walltime real realtime"
    " responsetime reqtime antwortzeit latenz latence latencia dauer zeit laufzeit duree temps"
    " duracion tiempo duracao tempo durata tijd duur время 响应时间 耗时"
)
_WHOLE = _LATENCY | _words(
    "http total overall clock taken execution exec run test event payload server e2e de di"
)
_STATISTIC = re.compile(
    r"(t?p|perc)\d+|\d+(th|%)|mean|avg|average|median|med|percentile|mittelwert|moyenne|promedio"
)
_OF_A_STATISTIC = re.compile(r"\d+|%|p|line|pct|min|max")
_OF_A_STATUS = _words(
    "status code statuscode http response resp res return result sc final payload event"
    " statut estado codigo de"
)
_ERRORS = re.compile(
    r"err(ors?|s|ored)?|fail(s|ed|ures?)?|timeouts|timedout|exceptions?|non(2xx|200)\w*|(http)?[45]xx"
    r"|50[0-4]s?|unsuccessful|refused|aborted|crash(es|ed)?|ko|fehler\w*|erreurs?|errores|erros"
)
_SUCCESS = _words("success successes successful succeeded ok passed availability 2xx erfolg")
_UNANSWERED = _words("bad invalid dropped rejected lost resets unexpected")
_ANSWERS = _words("responses requests reqs answers count rate iterations connections")
# With one of these, `error` is a margin or a setting.
_NO_COUNT = _words(
    "std standard margin max min limit threshold allowed expected rel relative fast ignore on log"
    " file path mode policy zone reporting handler tracker"
)
_OUTCOME = _words("status state result outcome conclusion code")
_SOUND = _words("healthy health valid verified correct completed alive")  # With yes or no.
_WHEN = _words("time timestamp ts date datetime day epoch unix clock when at zeit datum fecha")
VERSION = re.compile(r"\d\.\d\d?(\.\d+)?")
_EARLIEST = 6e8  # As Unix time, 1989. As a duration, 19 years.

_METRIC_ROLES = ("latency", "throughput", "rss", *PARTS)
ROLES = (
    *_METRIC_ROLES, "status", "errors", "success", "exit_code", "requests", "size", "run",
    "variant", "benchmark", "endpoint", "start", "clock", "thread", "iteration", "seed", "block",
    "commit", "checksum", "unit", "label",
)  # fmt: skip
_SEVERAL = ("errors", "success", "label", "setting", "commit", "name")


@lru_cache(maxsize=1024)
def words_of(name: str) -> tuple[str, ...]:
    """A heading's words, without accents. `non-2xx` and `timed out` are one each."""
    plain = "".join(c for c in unicodedata.normalize("NFD", name) if not unicodedata.combining(c))
    return tuple(re.findall(r"[^\W_]+%?|%", re.sub(r"\b(non|timed)_", r"\1", plain.lower())))


@dataclass(frozen=True, eq=False)
class Field:
    """A column, with its heading's name and unit. A measurement has no ``role``."""

    column: Column
    name: str
    unit: Unit | None
    role: str = ""
    stated: bool = False  # Whether the user gave it its role.

    @property
    def heading(self) -> str:
        return self.column.heading

    @property
    def words(self) -> frozenset[str]:
        return frozenset(words_of(self.name))

    @property
    def has_usual_name(self) -> bool:
        return _USUAL.get(letters(self.name)) == self.role or self.name in TIMING_NAMES

    @property
    def label(self) -> str:
        """The name of the label that it gives."""
        is_named = self.stated and self.role in ("run", "variant", "benchmark", "seed", "block")
        return (
            self.role if is_named or _USUAL.get(letters(self.name)) == self.role else self.heading
        )

    @cached_property
    def any_unit(self) -> Unit | None:
        return self.unit or written_unit(self.column)

    @property
    def is_in_seconds(self) -> bool:
        return self.any_unit is not None and self.any_unit.base == SECONDS

    @property
    def is_named_as_a_time(self) -> bool:
        return self.is_in_seconds or (self.any_unit is None and bool(self.words & _TIMING))

    @property
    def is_timing(self) -> bool:
        """Whether it is named as the time of a whole request or run, and not of a part."""
        if self.role or self.name in TIMING_NAMES:
            return not self.role
        return self.is_named_as_a_time and self.words <= _TIMING | _WHOLE

    @property
    def is_latency(self) -> bool:
        """Whether it is named as a request's time, and so cannot be the length of a test."""
        words = _LATENCY if self.is_timing else {"latency", "ttfb"}
        is_named_so = not self.role and self.is_named_as_a_time and bool(self.words & words)
        return is_named_so or self.is_statistic

    @property
    def is_statistic(self) -> bool:
        """Whether it is a mean or a percentile of the requests' timings."""
        rest = self.words - _TIMING - _WHOLE
        if self.role or not (self.any_unit is None or self.is_in_seconds):
            return False
        return any(map(_STATISTIC.fullmatch, rest)) and all(
            _STATISTIC.fullmatch(word) or _OF_A_STATISTIC.fullmatch(word) for word in rest
        )

    @property
    def is_rate(self) -> bool:
        has_rate = self.any_unit is not None and self.any_unit.is_rate
        return not self.role and (has_rate or self.name == "throughput")

    @property
    def part(self) -> str:
        """Its name among the usual parts of a request, such as ``db``; else empty."""
        name = _PART_NAMES.get(letters(self.name), "")
        fits = self.any_unit is None or self.any_unit.base == PARTS.get(name)
        return name if fits and not self.role else ""

    @cached_property
    def is_numeric(self) -> bool:
        """In a measured column other text is an error to report; elsewhere it makes a label."""
        if self.column.values is not None:
            return bool(self.column.sample)
        is_measured = self.unit or self.part or self.name in ("throughput", "startup", "rss")
        if is_measured or self.is_timing or self.is_statistic:
            return any(map(looks_like_a_timing, self.column.sample))
        cells = filter(None, self.column.distinct)
        return bool(self.column.sample) and all(map(looks_like_a_timing, cells))


def _field(column: Column) -> Field:
    """As its heading alone describes it."""
    name, unit = metric_of_heading(column.heading)
    if unit is None and (bare := parse_unit(name)) and bare.base == SECONDS and name[:3] != "min":
        unit = bare if name not in ("second", "hour") else None  # Those count intervals.
        return Field(column, name, unit) if unit is None else Field(column, "", unit)
    key = letters(name)
    role = _USUAL.get(key) if unit is None or key.startswith(("start", "timestamp")) else None
    other = _OTHER.get(key if unit is None else letters(column.heading), _OTHER.get(key, ""))
    return Field(column, name, unit, role or (other if unit is None or other == "size" else ""))


def fields_of(sheet: Sheet, hints: Hints) -> list[Field]:
    stated = stated_columns(sheet, hints)
    role_of = {column: role for role, columns in stated.items() for column in columns}
    fields = [_field(column) for column in sheet.columns]
    speeds = sum(f.is_timing or f.is_statistic or f.is_rate or f.is_in_seconds for f in fields)
    fields = [
        _as_stated(f, role_of[f.column])
        if f.column in role_of
        else replace(f, role=_evident_role(f, hints, speeds > 1))
        for f in fields
    ]
    fields = _one_for_each_role(fields)
    seen: dict[str, Field] = {}
    for field in fields:
        _check_unit(field)
        if (earlier := seen.setdefault(field.label.lower(), field)) is not field:
            raise InputError(
                f"the header: {excerpt(earlier.heading)} and {excerpt(field.heading)} "
                "name the same thing. Rename or remove one."
            )
    return fields


def check_roles(columns: Mapping[str, str]) -> None:
    for role, name in columns.items():
        if role not in ROLES:
            close = get_close_matches(str(role), ROLES, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Use {listing(ROLES, len(ROLES))}."
            raise UsageError(f"{option('columns', {role: name})}: there is no such role. {hint}")


def stated_columns(sheet: Sheet, hints: Hints) -> dict[str, list[Column]]:
    """The columns to which the user gave each role. Of a list of names, one must be there."""
    check_roles(hints.columns)
    stated: dict[str, list[Column]] = {}
    for role, text in hints.columns.items():
        whole = _named(sheet, str(text))
        found = [whole] if whole else [_named(sheet, name) for name in str(text).split(",")]
        columns = [column for column in found if column]
        if not columns:
            raise UsageError(
                f"{option('columns', {role: text})}: the table has no such column. "
                f"Choose from {listing((c.heading[:40] for c in sheet.columns), 12)}."
            )
        if any(column in earlier for column in columns for earlier in stated.values()):
            raise UsageError(
                f"{option('columns', {role: text})}: that column has another role. Give it one."
            )
        stated[role] = columns if role in (*_SEVERAL, "variant") else columns[:1]
    return stated


def _named(sheet: Sheet, name: str) -> Column | None:
    exact = next((column for column in sheet.columns if column.heading == name.strip()), None)
    return exact or (sheet.find(name) if letters(name) else None)


def _as_stated(field: Field, role: str) -> Field:
    if role in _METRIC_ROLES:
        return replace(field, name=role, role="", stated=True)
    return replace(field, role="started" if role == "clock" else role, stated=True)


def _evident_role(field: Field, hints: Hints, has_other_speed: bool) -> str:
    if field.role in ("", "start") and _holds_dates(field, hints, has_other_speed):
        return "started"
    if field.role == "exit_code" and not field.has_usual_name and has_statuses(field.column):
        return "status"  # `rc` is either.
    if field.role == "unit":
        return "unit" if any(map(parse_unit, field.column.sample)) else "label"
    if field.role == "requests" and not field.is_numeric:
        return "label"
    if field.role:
        return field.role
    if role := _role_in_failures(field):
        return role
    is_an_id = words_of(field.name)[-1:] in (("id",), ("version",), ("port",), ("pid",))
    is_no_timing = field.is_timing and field.name not in TIMING_NAMES and not _has_digits(field)
    return "label" if (is_an_id and field.unit is None) or is_no_timing else ""


def _has_digits(field: Field) -> bool:
    """`runtime` may be a timing, or the name of a Ruby."""
    return any(cell.lstrip("~<>≈ ")[:1].isdigit() for cell in field.column.sample)


def _role_in_failures(field: Field) -> str:
    words, column = {word.rstrip("%") or word for word in field.words}, field.column
    if field.is_in_seconds or words & (_NO_COUNT | _TIMING):
        return ""
    is_a_flag = tells_an_outcome(column) or set(column.sample) == {"0", "1"}
    if any(map(_ERRORS.fullmatch, words)) or (words == {"timeout"} and is_a_flag):
        is_margin = words <= {"error", "err"} and any(
            re.fullmatch(r"±.*|\d*[.,]\d*[1-9]\d*", cell) for cell in column.sample
        )
        return "" if is_margin else "errors"
    if words & _UNANSWERED and words - _UNANSWERED <= _ANSWERS:
        return "errors"
    if words & _SUCCESS and not field.is_rate:
        return "success"
    if len(words & _SOUND) == 1 and words - _SOUND <= {"is", "check"} and is_yes_or_no(column):
        return "success"
    if words <= _OF_A_STATUS and words & {"status", "code", "statuscode", "statut", "estado"}:
        return "status"
    if words & {"status", "response", "http"} and field.unit is None and has_statuses(column):
        return "status" if "status" in words or len(words) == 1 else ""
    return "success" if words & _OUTCOME and tells_an_outcome(column) else ""


def _holds_dates(field: Field, hints: Hints, has_other_speed: bool) -> bool:
    sample, is_when = field.column.sample[:20], bool(field.words & _WHEN) or not field.name
    if not sample:
        return False
    if all(map(looks_like_a_date, sample)):
        return is_when or field.role == "start" or field.is_timing or len(sample) > 1
    if field.unit is None and all(map(TIME_OF_DAY.fullmatch, sample)):
        return _is_time_of_day(field, has_other_speed)
    if not is_when or not all(re.fullmatch(r"\d{1,20}(\.\d+)?", cell) for cell in sample):
        return False
    if field.name and field.words <= {
        "date",
        "datetime",
        "ts",
        "clock",
        "epoch",
        "timestamp",
        "datum",
        "fecha",
    }:
        return True
    unit = field.unit or (None if has_other_speed else hints.unit) or Unit(SECONDS)
    is_epoch = unit.base == SECONDS and unit.convert(min(map(float, sample))) > _EARLIEST
    return is_epoch and not (field.role == "start" and field.unit)


def _is_time_of_day(field: Field, has_other_speed: bool) -> bool:
    """`10:05` under `elapsed` is a duration. Under `time` it is one, unless it runs as a clock."""
    sample = field.column.sample
    if not field.is_timing and field.role != "start":
        return bool(field.words & _WHEN) or all(len(cell) == 8 for cell in sample)
    if not (field.words & _WHEN or field.role == "start") or field.is_latency:
        return False
    is_whole_clock = all(re.match(r"(?!00)\d\d:\d\d:|\d\d:\d\d$|.*[Mm]$", cell) for cell in sample)
    is_rising = len(sample) > 2 and sample == sorted(sample)
    return field.role == "start" or (is_whole_clock and (has_other_speed or is_rising))


def _one_for_each_role(fields: list[Field]) -> list[Field]:
    """Of several columns for one role, the stated or usual one has it, and the rest are labels."""

    def rank(field: Field) -> tuple[bool, bool, bool, int]:
        is_http = field.role == "status" and has_statuses(field.column)
        return field.stated, is_http, field.has_usual_name, len(field.column.sample)

    best = {
        f.role: max((g for g in fields if g.role == f.role), key=rank) for f in fields if f.role
    }
    stated = {field.name for field in fields if field.stated and not field.role} - {"latency"}

    def role(field: Field) -> str:
        if not field.role:
            return "label" if field.name in stated and not field.stated else ""
        if field.role in _SEVERAL or best[field.role] is field:
            return field.role
        if (
            field.role in ("run", "variant")
            and field.has_usual_name
            and not best[field.role].stated
        ):
            return field.role  # Neither can be passed over, so this is reported.
        is_outcome = field.role in ("status", "exit_code") and not has_statuses(field.column)
        return "success" if is_outcome and tells_an_outcome(field.column) else "label"

    return [
        field if role(field) == field.role else replace(field, role=role(field)) for field in fields
    ]


def _check_unit(field: Field) -> None:
    odd = re.fullmatch(r"(.+?)_?[(\[].*[)\]]", field.name)
    if odd and odd[1] in TIMING_NAMES and not field.role and not field.is_statistic:
        raise InputError(
            f"the header: the unit of {excerpt(field.heading)} is not one that rbstats "
            "knows. Use s, ms, us or ns."
        )


@lru_cache(maxsize=1024)
def _heading_score(heading: str) -> tuple[int, bool]:
    """Its points as a heading, and whether it names a measurement or a run."""
    field = _field(Column(heading, []))
    name = re.sub(r"_?[(\[].*", "", field.name)
    is_usual = name in (*TIMING_NAMES, "throughput", "startup", "rss")
    is_short = len(field.words) < 4 and not re.search(r"[^\w.%]", name)
    is_known = is_usual or (is_short and (field.is_timing or field.is_statistic))
    with_unit = field.unit is not None and is_short and not name[:1].isdigit()
    is_a_count = name == "value" or field.part in ("queries", "allocations")
    is_telling = is_known or with_unit or field.role in ("run", "variant") or is_a_count
    return 2 * (is_known or field.has_usual_name) + with_unit + is_telling, is_telling


def names_a_measurement(heading: str) -> bool:
    """Whether a key is named like a timing, a rate, a status or a count of errors."""
    field = _field(Column(heading, []))
    is_speed = field.is_timing or field.is_statistic or field.is_rate
    return is_speed or field.role in ("status", "exit_code") or bool(_role_in_failures(field))


def header_score(row: list[str], hints: Hints) -> int:
    """How like a header a row is; 0 unless it names a measurement or a run."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if not cells or len(cells) > 1000 or any(len(cell) > 200 for cell in cells):
        return 0
    if len(row) > 1 and is_a_row_of_units(row):
        # `rps,ms` and `second,rps` are headers, though each word is also a unit.
        could_name = cells if len(cells) == len(row) and len(cells[0]) > 2 else cells[:1]
        if not any(_field(Column(cell, [])).is_rate for cell in could_name):
            return 0
    stated = {letters(name) for text in hints.columns.values() for name in str(text).split(",")}
    named = sum(letters(cell) in stated for cell in cells)
    has_versions = letters(cells[0]) in ("run", "benchmark") and all(
        map(VERSION.fullmatch, cells[1:])
    )
    if not (named or has_versions) and sum(map(looks_numeric, cells)) > len(cells) / 3:
        return 0
    scores = [_heading_score(cell) for cell in cells if not looks_numeric(cell)]
    is_telling = named or any(telling for _, telling in scores)
    return 10 * named + sum(points for points, _ in scores) if is_telling else 0
