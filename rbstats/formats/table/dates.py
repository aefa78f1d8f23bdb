"""Dates as people write them, as Unix time. A date with no zone is taken as UTC."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime

_SPREADSHEET_EPOCH = 25569  # 1970-01-01, in a spreadsheet's days.
_NUMBER = re.compile(r"\d{1,20}([.,]\d+)?")


class AmbiguousDatesError(ValueError):
    """Day first or month first: both fit, and they put the rows in different orders."""


def unix_time(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def read_dates(cells: Sequence[str]) -> list[float | None]:
    """A column of dates, None for an empty cell. Raises ValueError if they are not all dates."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    try:
        if all(_NUMBER.fullmatch(cell) for cell in distinct):
            times = [_from_number(cell) for cell in distinct]
        else:
            try:
                times = [unix_time(datetime.fromisoformat(cell)) for cell in distinct]
            except ValueError:
                times = _from_spellings(distinct)
    except ArithmeticError as error:
        raise ValueError(str(error)) from error
    known = dict(zip(distinct, times, strict=True))
    return [known.get(cell) for cell in cells]


def _from_number(cell: str) -> float:
    if re.fullmatch(r"20\d{6}(\d{6})?", cell):
        return unix_time(datetime.fromisoformat(f"{cell[:8]}T{cell[8:] or '00'}"))
    value = float(cell.replace(",", "."))
    if 30_000 < value < 80_000:
        return round((value - _SPREADSHEET_EPOCH) * 86400, 3)
    while value > 1e11:  # Milliseconds, microseconds or nanoseconds.
        value /= 1000
    return value


def _from_spellings(cells: list[str]) -> list[float]:
    from dateutil import parser

    def read(day_first: bool) -> list[float]:
        base = datetime(2000, 1, 1)
        with warnings.catch_warnings(action="ignore"):  # Of zones such as CET, alike in each row.
            return [
                unix_time(parser.parse(cell, default=base, dayfirst=day_first)) for cell in cells
            ]

    leading = [m for cell in cells if (m := re.match(r"(\d\d?)[/.-](\d\d?)[/.-]\d\d", cell))]
    if not leading or any(int(match[2]) > 12 for match in leading):
        return read(False)
    day_first = read(True)
    if not any(int(match[1]) > 12 for match in leading):
        month_first = read(False)
        rows = range(len(cells))
        if sorted(rows, key=day_first.__getitem__) != sorted(rows, key=month_first.__getitem__):
            raise AmbiguousDatesError(cells[0])
        # Of two readings with one order, runs that are days apart are likelier than months.
        return min(month_first, day_first, key=lambda times: max(times) - min(times))
    return day_first
