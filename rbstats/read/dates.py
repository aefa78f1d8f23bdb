"""Dates as tools and people write them, as Unix time. A date with no zone is in UTC."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from rbstats.model.units import Floats

DAY = 86_400
TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d([.,]\d+)?)?( ?[AaPp][Mm])?")

_ISO = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?) ?(Z|UTC|[+-]\d\d:?\d\d)?")
_COMMON_LOG = re.compile(r"\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d [+-]\d{4}")
_UNIX = re.compile(r"([12]\d{9})(?:\.(\d+)|(\d{3}|\d{6}|\d{9}))?")
COMPACT = re.compile(r"20\d{6}(\d{6})?")
_NUMBER = re.compile(r"\d{1,20}([.,]\d+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)[/.-](\d\d?)[/.-]\d\d")
_DATE = re.compile(
    r"\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d\d|\d{8}T\d|"
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W.*\d",
    re.IGNORECASE,
)
_ZONE_NAME = re.compile(r"(?<=[\dM]) (?!UTC|GMT)[A-Z]{3,5}\b")
_SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in a spreadsheet's days.
_SOME_DAY = 946_684_800.0  # 2000-01-01.


class AmbiguousDatesError(ValueError):
    """Day first or month first: both fit, and they put the dates in different orders."""


def moment(text: str, *, day: float = _SOME_DAY) -> float | None:
    """The time that the whole text gives. A time of day is put on the date of ``day``.

    None if it is no date, if :func:`is_ambiguous`, or if its zone is a name such as CET or IST,
    which stands for no one offset.
    """
    text = text.strip()
    if found := _ISO.fullmatch(text):
        return _iso(found)
    if found := _UNIX.fullmatch(text):
        return float(f"{found[1]}.{found[2] or found[3] or 0}")
    if _COMMON_LOG.fullmatch(text):
        return moment_in(text)
    return None if is_ambiguous(text) else _spelled(text, day=day)


@lru_cache(maxsize=64)
def moment_in(line: str) -> float | None:
    """The first ISO 8601 or Common Log time stamp in a log's line, or a bare Unix time."""
    if found := _ISO.search(line):
        return _iso(found)
    if found := _COMMON_LOG.search(line):
        with suppress(ValueError):
            return datetime.strptime(found[0], "%d/%b/%Y:%H:%M:%S %z").timestamp()
    return moment(line) if _UNIX.fullmatch(line) else None


def moments(cells: Sequence[str]) -> Floats:
    """A column of dates, with NaN for an empty cell. ValueError names a cell that is no date.

    One date such as 13/01/2026 shows which comes first in all of them. If none does, they are
    read only where both readings give one order: else :class:`AmbiguousDatesError`.
    """
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    if all(map(_NUMBER.fullmatch, distinct)) and not all(map(COMPACT.fullmatch, distinct)):
        times = from_numbers(np.array([float(cell.replace(",", ".")) for cell in distinct]))
    else:
        times = _spelled_column(distinct)
    known = dict(zip(distinct, times.tolist(), strict=True))
    return np.array([known.get(cell, np.nan) for cell in cells], np.float64)


def from_numbers(values: Floats) -> Floats:
    """A spreadsheet's days, or Unix time in seconds, ms, us or ns."""
    is_days = (values > 30_000) & (values < 80_000)
    times = np.where(is_days, np.round((values - _SPREADSHEET_EPOCH) * DAY, 3), values)
    for _ in ("ms", "us", "ns"):
        times[times > 1e11] /= 1000
    if len(beyond := values[np.abs(times) > 1e11]):
        raise ValueError(f"{beyond[0]:g}")
    return times


def looks_like_a_date(text: str) -> bool:
    return len(text) < 60 and _DATE.search(text) is not None


def is_ambiguous(text: str) -> bool:
    """Whether the day and the month could be swapped, as in 01/02/2026."""
    return any(one != other and max(one, other) <= 12 for one, other in _days_and_months([text]))


def _days_and_months(cells: Sequence[str]) -> list[tuple[int, int]]:
    return [(int(found[1]), int(found[2])) for found in map(_DAY_AND_MONTH.search, cells) if found]


def _iso(found: re.Match[str]) -> float | None:
    zone = found[2] if found[2] not in (None, "UTC") else "Z"
    try:
        return datetime.fromisoformat(found[1] + zone).timestamp()
    except ValueError:
        return None


def _spelled(text: str, *, day: float = _SOME_DAY, day_first: bool = False) -> float | None:
    from dateutil import parser

    # dateutil takes any small number for a day of the month.
    if not (looks_like_a_date(text) or TIME_OF_DAY.match(text) or COMPACT.fullmatch(text)):
        return None
    try:
        midnight = datetime.fromtimestamp(day // DAY * DAY, UTC)
        with warnings.catch_warnings(action="error"):  # Or an unknown zone would be ignored.
            return parser.parse(text, default=midnight, dayfirst=day_first).timestamp()
    except (ValueError, ArithmeticError, Warning):
        return None


def _spelled_column(cells: list[str]) -> Floats:
    pairs = _days_and_months(cells)
    day_first = any(first > 12 for first, _ in pairs)
    month_first = any(second > 12 for _, second in pairs)
    if day_first and month_first:
        raise AmbiguousDatesError(cells[0])
    if day_first or month_first or not pairs:
        return _each(cells, day_first=day_first)
    one, other = _each(cells, day_first=False), _each(cells, day_first=True)
    if (np.argsort(one, kind="stable") != np.argsort(other, kind="stable")).any():
        raise AmbiguousDatesError(cells[0])
    # Of two readings with one order, runs that are days apart are likelier than months.
    return one if np.ptp(one) <= np.ptp(other) else other


def _each(cells: list[str], *, day_first: bool) -> Floats:
    times = np.empty(len(cells))
    for index, cell in enumerate(cells):
        # A zone's name is alike in each row, so the order and the gaps hold without it.
        bare = _ZONE_NAME.sub("", cell)
        time = _spelled(bare, day_first=day_first) if _DAY_AND_MONTH.search(cell) else moment(bare)
        if time is None:
            raise ValueError(cell)
        times[index] = time
    return times
