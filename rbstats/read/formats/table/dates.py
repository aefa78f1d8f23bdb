"""Dates as people write them, as Unix time. A date with no zone is taken as UTC."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from rbstats.model.units import Floats
from rbstats.read.formats.table.cells import Column

DAY = 86400
_SPREADSHEET_EPOCH = 25569  # 1970-01-01, in a spreadsheet's days.
_NUMBER = re.compile(r"\d{1,20}([.,]\d+)?")
_COMPACT = re.compile(r"20\d{6}(\d{6})?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]\d\d")
TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d([.,]\d+)?)?( ?[AaPp][Mm])?")
_DATE = re.compile(
    r"\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d\d|\d{8}T\d|"
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W.*\d",
    re.IGNORECASE,
)
# A name such as CET or IST stands for no one offset, but it is alike in each row.
_ZONE_NAME = re.compile(r"(?<=\d) (?!UTC|GMT)[A-Z]{3,5}\b")


class AmbiguousDatesError(ValueError):
    """Day first or month first: both fit, and they put the rows in different orders."""


def unix_time(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def looks_like_a_date(cell: str) -> bool:
    return len(cell) < 60 and _DATE.search(cell) is not None


def column_dates(column: Column) -> Floats:
    """NaN for an empty cell. Raises ValueError if the rest are not all dates."""
    if column.values is not None and not all(map(_COMPACT.fullmatch, column.sample)):
        return _from_numbers(column.values)
    return np.array(read_dates(column.distinct), np.float64).take(column.codes)


def read_dates(cells: Sequence[str]) -> list[float | None]:
    """As :func:`column_dates`, with None for an empty cell."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    if all(map(_NUMBER.fullmatch, distinct)) and not all(map(_COMPACT.fullmatch, distinct)):
        times = _from_numbers(np.array([float(cell.replace(",", ".")) for cell in distinct]))
    else:
        times = _from_spellings(distinct) if distinct else np.empty(0)
    known = dict(zip(distinct, times.tolist(), strict=True))
    return [known.get(cell) for cell in cells]


def _from_numbers(values: Floats) -> Floats:
    """A spreadsheet's days, or Unix time in any unit."""
    if np.isinf(values).any():
        raise ValueError("a date is infinite")
    is_days = (values > 30_000) & (values < 80_000)
    times = np.where(is_days, np.round((values - _SPREADSHEET_EPOCH) * DAY, 3), values)
    for _ in ("ms", "us", "ns"):
        times[times > 1e11] /= 1000
    return times


def _from_spellings(cells: list[str]) -> Floats:
    leading = [match for cell in cells if (match := _DAY_AND_MONTH.match(cell))]
    if not leading or any(int(match[2]) > 12 for match in leading):
        return _parsed(cells, day_first=False)
    day_first = _parsed(cells, day_first=True)
    if any(int(match[1]) > 12 for match in leading):
        return day_first
    month_first = _parsed(cells, day_first=False)
    if (np.argsort(day_first, kind="stable") != np.argsort(month_first, kind="stable")).any():
        raise AmbiguousDatesError(cells[0])
    # Of two readings with one order, runs that are days apart are likelier than months.
    return month_first if np.ptp(month_first) <= np.ptp(day_first) else day_first


def _parsed(cells: list[str], *, day_first: bool) -> Floats:
    import pandas as pd

    if TIME_OF_DAY.fullmatch(cells[0]):  # pandas would put it on the day of reading.
        cells = [f"2000-01-01 {cell}" for cell in cells]
    if _ZONE_NAME.search(cells[0]):
        cells = [_ZONE_NAME.sub("", cell) for cell in cells]
    try:
        with warnings.catch_warnings(action="ignore"):
            moments = pd.to_datetime(cells, format="mixed", dayfirst=day_first, utc=True)
    except ArithmeticError as error:
        raise ValueError(str(error)) from error
    if moments.hasnans:
        raise ValueError("a date is missing")
    microseconds = moments.as_unit("us").tz_localize(None).to_numpy().view(np.int64)
    return microseconds / 1e6
