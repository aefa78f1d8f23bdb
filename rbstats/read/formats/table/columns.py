"""Columns that name things: statuses, outcomes, dates and ids."""

from __future__ import annotations

import re
from collections.abc import Sequence
from http import HTTPStatus

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.model.requests import NO_ANSWER
from rbstats.model.units import Floats
from rbstats.phrases import excerpt, option
from rbstats.read.dates import COMPACT, from_numbers, moments
from rbstats.read.formats.table.cells import Column, Sheet, letters

_STATUS = re.compile(r"'?(?:HTTP\S* )?([1-5]\d\d|[1-5]xx|0+)(?:[.,]0+)?(?: [A-Za-z(].*)?", re.I)
_NUMBERED = re.compile(r"(HTTP\S* )?\d")
_WHOLE = re.compile(r"'?(\d+)(?:[.,]0+)?")
_GROUPED = re.compile(r"\d{1,3}(?:[, \u00a0\u202f]\d{3})+")
_NO_ANSWER_WORDS = ("non http response code", "timeout", "timed out", "error", "reset", "refused")
# Rails names a status by a symbol, such as not_found.
_BY_NAME = {letters(status.name): status.value for status in HTTPStatus if status >= 200}
# Beside the registered ones: nginx's, Cloudflare's, and those of some proxies.
_IN_USE = {NO_ANSWER, *map(int, HTTPStatus), 444, 499, *range(520, 531), 598, 599}

SUCCEEDED = re.compile(
    r"ok(ay)?|success(ful)?|succeeded|pass(ed)?|done|completed?|finished|good|green|valid"
    r"|erfolg(reich)?|fertig|succ[eè]s|r[eé]ussi|termin[eé]|[eé]xito|[✓✔✅]\W*",
    re.IGNORECASE,
)
FAILED = re.compile(
    r"fail|err|fatal|crash|time.?out|timed.out|abort|kill|cancel|exception|fehl|[eé]chec|ko$|nok$"
    r"|oom|[✗✘❌]",
    re.IGNORECASE,
)
YES = re.compile(r"true|t|yes|y|ja|wahr|oui|vrai|s[ií]|verdadero", re.IGNORECASE)
NO = re.compile(r"false|f|no|n|nein|falsch|non|faux|falso", re.IGNORECASE)


def status_of(cell: str) -> int | None:
    """An empty cell, 0 or a word such as `timeout` means no answer."""
    if match := _STATUS.fullmatch(cell):
        return int(match[1].lower().replace("x", "0"))
    if not cell or cell.lower().startswith(_NO_ANSWER_WORDS):
        return NO_ANSWER
    return _BY_NAME.get(letters(cell))


def has_statuses(column: Column) -> bool:
    """Whether any cell is an HTTP status, and not just a word that a run could end with."""
    return any(
        (status_of(cell) or 0) >= 200 and letters(cell) not in ("ok", "found", "accepted")
        for cell in column.sample
    )


def could_be_bad_statuses(column: Column) -> bool:
    """Whether all the numbers in a column are statuses, and some of them no plain success."""
    if not all(status_of(cell) in _IN_USE for cell in filter(_NUMBERED.match, column.sample)):
        return False
    codes = {status_of(cell) or 0 for cell in filter(_NUMBERED.match, column.distinct)}
    # Settings are often round numbers, and only one round status is a server's failure.
    return codes <= _IN_USE and any(code == 500 or (code > 300 and code % 100) for code in codes)


def statuses(sheet: Sheet, column: Column) -> NDArray[np.int16]:
    for cell in column.distinct:
        if status_of(cell) is None:
            raise InputError(
                f"{sheet.place(column.first(cell), column)}: {excerpt(cell)} is not an HTTP "
                "status. Use 100 to 599, or 0 for no answer. If the column holds something else, "
                f"pass {option('columns', {'label': column.heading})}."
            )
    return column.mapped(status_of, np.int16)


def is_a_flag(column: Column) -> bool:
    """Whether it says yes or no, or how something ended."""
    if any(SUCCEEDED.fullmatch(cell) or FAILED.match(cell) for cell in column.sample):
        return True
    return all(c in ("0", "1") or YES.fullmatch(c) or NO.fullmatch(c) for c in column.sample)


def column_dates(column: Column) -> Floats:
    """Unix times, with NaN for an empty cell. Raises ValueError if the rest are not all dates."""
    if column.values is not None and not all(map(COMPACT.fullmatch, column.sample)):
        return from_numbers(column.values)
    return moments(column.distinct).take(column.codes)


def whole_number(cell: str) -> str:
    """An id as it was before a spreadsheet made `1` into `1.0`, or `1000` into `1,000`."""
    if _GROUPED.fullmatch(cell):
        return re.sub(r"\D", "", cell)
    return match[1] if (match := _WHOLE.fullmatch(cell)) else cell


def row_groups(columns: Sequence[Column], rows: int) -> list[NDArray[np.intp]]:
    """The rows that agree in all the columns, in order of first appearance."""
    key = np.zeros(rows, np.int64)
    for column in columns:
        if key.max(initial=0) > 2**31:
            key = np.unique(key, return_inverse=True)[1]
        key *= len(column.distinct)
        key += column.codes
    key = key.astype(np.min_scalar_type(key.max(initial=0)))  # Small numbers sort far quicker.
    order = np.argsort(key, kind="stable")
    starts = np.flatnonzero(np.diff(key[order])) + 1
    if len(starts) == rows - 1:  # Each row stands alone.
        return list(np.arange(rows)[:, None])
    groups = np.split(order, starts)
    return sorted(groups, key=lambda group: int(group[0])) if rows else []
