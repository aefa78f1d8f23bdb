"""Columns that tell of failures other than by an HTTP status: words, counts and shares."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rbstats.errors import InputError
from rbstats.model.units import Floats
from rbstats.phrases import excerpt, option
from rbstats.read.formats.table.cells import Column, Mask
from rbstats.read.formats.table.columns import could_be_bad_statuses, whole_number
from rbstats.read.formats.table.numbers import looks_numeric

if TYPE_CHECKING:
    from rbstats.read.formats.table.headings import Field
    from rbstats.read.formats.table.table import Table

FAILURE_ROLES = ("status", "exit_code", "errors", "success")
_YES = re.compile(r"true|t|yes|y|ja|wahr|oui|vrai|s[ií]|verdadero")
_NO = re.compile(r"false|f|no|n|nein|falsch|non|faux|falso")
_NOTHING = re.compile(r"|-+|\u2013|\u2014|n/?a|nan|nil|null|none|\[\]|\{\}")
_SUCCEEDED = re.compile(
    r"ok(ay)?|success(ful)?|succeeded|pass(ed)?|done|completed?|finished|good|green|valid"
    r"|erfolg(reich)?|fertig|succ[eè]s|r[eé]ussi|termin[eé]|[eé]xito|[✓✔✅]\W*"
)
_FAILED = re.compile(
    r"fail|err|fatal|crash|time.?out|timed.out|abort|kill|cancel|exception|fehl|[eé]chec|ko\b|nok\b|oom"
    r"|[✗✘❌]"
)
_A_FAILURE = re.compile(r"error|fatal|fail(ed|ure)?|timeout|timed.out|crashed|killed", re.I)
# As in `Error: refused`, `300 examples, 9 failures` or `200:900 500:100`.
_TELLS_OF_ONE = re.compile(r"^(error|failed):|\b[1-9]\d* (failure|error)s?\b|(^| )5\d\d[:=]", re.I)
_SHARE = re.compile(r"rate|ratio|share|pct|percent|quote|taux|tasa|availability|%")


def tells_an_outcome(column: Column) -> bool:
    cells = [cell.lower() for cell in column.sample]
    return any(
        _SUCCEEDED.fullmatch(cell) or _FAILED.match(cell) or cell in ("true", "false")
        for cell in cells
    )


def is_yes_or_no(column: Column) -> bool:
    cells = {cell.lower() for cell in column.sample}
    is_in_words = all(_YES.fullmatch(cell) or _NO.fullmatch(cell) for cell in cells)
    return bool(cells) and (is_in_words or cells == {"0", "1"} or tells_an_outcome(column))


@dataclass
class Failures:
    """For each row. Each is None where no column could have shown it."""

    ended_badly: Mask | None = None
    why: dict[int, str] | None = None
    count: Floats | None = None
    share: Floats | None = None


def read_failures(table: Table, http: Field | None, requests: Floats | None = None) -> Failures:
    """From every such column but ``http``. ``requests`` is how many each row stands for."""
    found = Failures()
    for field in table.fields:
        if field is http or field.role not in FAILURE_ROLES:
            continue
        numbers = _numbers(table, field) if field.role in ("errors", "success") else None
        if numbers is None:
            _add_outcome(found, field, _ended_badly(table, field))
        elif (share := _share(field, numbers)) is not None:
            found.share = share if found.share is None else np.fmax(found.share, share)
        elif field.role == "success" and np.isin(np.nan_to_num(numbers), (0, 1)).all():
            _add_outcome(found, field, numbers == 0)
        elif field.role == "errors" or requests is not None:
            counts = numbers if requests is None or field.role == "errors" else requests - numbers
            earlier = 0 if found.count is None else found.count
            found.count = earlier + np.ceil(np.nan_to_num(counts).clip(0))
        else:
            table.doubt(
                f"{excerpt(field.heading)} counts successes, but no column says of how many",
                {"requests": "NAME"},
                {"label": field.heading},
            )
    return found


def doubt_unread_failures(table: Table) -> None:
    """A column of any name, in any language, may be the one that shows the failures."""
    for field in table.fields:
        is_open = not field.role or (field.role == "label" and field.words & {"status", "code"})
        is_known = (
            field.unit or field.is_timing or field.is_statistic or field.is_rate or field.part
        )
        if field.stated or is_known or not is_open:
            continue
        if could_be_bad_statuses(field.column):
            role, what = "status", "could hold HTTP statuses, and not all are successes"
        elif field.name in ("error", "err") and not field.column.sample[0].startswith("±"):
            role, what = "errors", "could be a margin of error, or the share of failed requests"
        elif word := _failure_in(field.column):
            role, what = "success", f"has {excerpt(word)}, which could mark a failure"
        else:
            continue
        heading = field.heading
        table.doubt(f"the column {excerpt(heading)} {what}", {role: heading}, {"label": heading})


def _failure_in(column: Column) -> str:
    if column.values is not None:
        return ""
    words = filter(_A_FAILURE.fullmatch, column.distinct)
    return next(words, "") or next(filter(_TELLS_OF_ONE.search, column.sample), "")


def _add_outcome(found: Failures, field: Field, failed: Mask) -> None:
    if field.role == "errors" or field.column.sample:
        found.ended_badly = failed if found.ended_badly is None else found.ended_badly | failed
        column = field.column.rewritten(whole_number)
        why = {
            row: f"{field.label} {excerpt(column[row])}" for row in np.flatnonzero(failed).tolist()
        }
        found.why = why | (found.why or {})


def _numbers(table: Table, field: Field) -> Floats | None:
    """None for a column of words, or of codes such as an error's number."""
    column = field.column
    if column.values is None:
        column = column.rewritten(
            lambda cell: "" if _NOTHING.fullmatch(cell.lower()) else cell.rstrip("% ")
        )
    is_code = field.words & {"code", "status"} and not re.search(r"\d", field.name)
    if is_code or not any(map(looks_numeric, column.sample)):
        return None
    is_message = field.words & {"error", "exception", "message"} and not _SHARE.search(field.name)
    if is_message and not all(map(looks_numeric, column.sample)):
        return None
    return table.numbers.read(column)[0]


def _share(field: Field, numbers: Floats) -> Floats | None:
    """The failed share. Where 0.4 could be a share or a percentage, it is the larger."""
    is_percent = re.search("%|pct|percent", field.name) or any(
        cell.endswith("%") for cell in field.column.sample
    )
    is_fraction = (
        field.unit is None and np.nanmax(numbers) <= 1 and (np.nan_to_num(numbers) % 1).any()
    )
    if not (is_percent or is_fraction or _SHARE.search(field.name)):
        return None
    share = numbers / 100 if is_percent or np.nanmax(numbers) > 1 else numbers
    return np.round(share if field.role == "errors" else 1 - share, 12).clip(0, 1)


def _ended_badly(table: Table, field: Field) -> Mask:
    def is_good(cell: str) -> bool:
        word = whole_number(cell).lower()
        if _SUCCEEDED.fullmatch(word) or word == "0":
            return True
        if field.role == "errors":
            return bool(_NOTHING.fullmatch(word) or _NO.fullmatch(word))
        return not word or bool(_YES.fullmatch(word))

    def is_plainly_bad(cell: str) -> bool:
        word = whole_number(cell).lower()
        is_exit_code = word.isdecimal() and field.name != "code"
        return bool(
            is_exit_code or _FAILED.match(word) or _NO.fullmatch(word) or _TELLS_OF_ONE.search(word)
        )

    # Beside a known word for success, any other is a failure. Alone it could be either.
    cells = field.column.sample
    if field.role in ("status", "success") and cells and not any(map(is_good, cells)):
        if field.stated:
            return field.column.mapped(is_plainly_bad, bool)
        for cell in (cell for cell in cells if not is_plainly_bad(cell)):
            raise InputError(
                f"{table.sheet.place(field.column.first(cell), field.column)}: it is not clear "
                f"whether {excerpt(cell)} means success. If it does, pass "
                f"{option('columns', {'success': field.heading})}; if the column says nothing of "
                f"that, {option('columns', {'label': field.heading})}."
            )
    return ~field.column.mapped(is_good, bool)
