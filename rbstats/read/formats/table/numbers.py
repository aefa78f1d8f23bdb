"""Numbers as people write them: decimal commas, grouped thousands, units, and durations."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import filterfalse

import numpy as np

from rbstats.errors import InputError, UsageError
from rbstats.model.units import SECONDS, Floats, Unit, parse_unit
from rbstats.phrases import excerpt, option
from rbstats.read.formats.content import check_range, not_a_measurement
from rbstats.read.formats.table.cells import Column, Sheet

ABSENT = re.compile(r"-*|[\u2013\u2014]|n/?a|nan|nil|null|none|\[\]|\{\}", re.IGNORECASE)
VERSION = re.compile(r"[1-9]\.\d\d?(\.\d+)?")

_GROUPING = " '\u2019\u00a0\u202f\u2009"
_CELL = re.compile(
    rf"'?([+\u2212-]?(?:\d[\d.,{_GROUPING}]{{0,40}}?)?[.,]?\d(?:[eE][+-]?\d+)?\.?)\s*([^\d\s.,].*)?"
)
# A number that is valid with each decimal mark, the other one grouping its thousands.
_WITH_MARK = {
    mark: re.compile(
        rf"[+\u2212-]?(?:\d*|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+"
        rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_TO_PLAIN = {
    mark: str.maketrans(f"{mark}\u2212", ".-", other + _GROUPING) for mark, other in (".,", ",.")
}
_STOPWATCH = re.compile(
    r"(?:(\d{1,4}) days?,? )?(?:(\d{1,4}):(?=\d\d:))?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)"
)
_AMOUNT = r"(\d{1,9}(?:[.,]\d{1,20})?) ?"
_COMPOUND = re.compile(
    rf"(?:PT)?(?:{_AMOUNT}h(?:rs?|ours?)? ?)?(?:{_AMOUNT}m(?:ins?|inutes?)?(?!s) ?)?"
    rf"(?:{_AMOUNT}s(?:ecs?|econds?)? ?)?(?:{_AMOUNT}ms)?",
    re.IGNORECASE,
)


def _split(cell: str) -> tuple[str, Unit | None] | None:
    """A cell's digits and unit; None if it is not a number."""
    match = _CELL.fullmatch(cell) if len(cell) < 80 else None
    if match is None or not _marks_that_fit(match[1]):
        return None
    unit = parse_unit(match[2]) if match[2] else None
    return None if match[2] and unit is None else (match[1], unit)


def _marks_that_fit(digits: str) -> list[str]:
    return [mark for mark, valid in _WITH_MARK.items() if valid.fullmatch(digits)]


def _duration(cell: str) -> float | None:
    """The seconds in ``1:02.5``, ``0:01:02`` or ``1m2.5s``. A lone capital M is no minute."""
    if match := _STOPWATCH.fullmatch(cell):
        scales = (86400.0, 3600.0, 60.0, 1.0)
    elif (match := _COMPOUND.fullmatch(cell)) and any(match.groups()) and cell[-1] != "M":
        scales = (3600.0, 60.0, 1.0, 0.001)
    else:
        return None
    amounts = (float((amount or "0").replace(",", ".")) for amount in match.groups())
    return round(sum(amount * scale for amount, scale in zip(amounts, scales, strict=True)), 9)


def looks_numeric(cell: str) -> bool:
    return _split(cell) is not None


def looks_like_a_timing(cell: str) -> bool:
    return looks_numeric(cell) or _duration(cell) is not None


def holds_numbers(column: Column) -> bool:
    cells = column.distinct if column.values is None else ()
    is_all = all(looks_like_a_timing(cell) or ABSENT.fullmatch(cell) for cell in cells)
    return is_all and any(map(looks_like_a_timing, column.sample))


def has_decimal_points(cells: Iterable[str], delimiter: str, decimal: str | None) -> bool:
    """Whether the points in these numbers cannot be there to group thousands."""
    return (decimal or ("." if delimiter == "," else _mark_shown_by(cells))) == "."


def _mark_shown_by(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first number that allows only one."""
    for cell in cells:
        if cell and not cell.isdecimal():
            if (parts := _split(cell)) is None:
                return None
            if len(marks := _marks_that_fit(parts[0])) == 1:
                return marks[0]
    return None


def written_unit(column: Column) -> Unit | None:
    """The unit that a column's first number carries."""
    if not (cell := next(filter(looks_like_a_timing, column.sample), "")):
        return None
    return parts[1] if (parts := _split(cell)) else Unit(SECONDS)


class Numbers:
    """Reads a sheet's columns. One that does not show its decimal mark has that of the others."""

    def __init__(self, sheet: Sheet, decimal: str | None = None) -> None:
        self._sheet, self._decimal = sheet, decimal
        self._marks: dict[Column, str | None] = {}

    def read(
        self, column: Column, unit: Unit | None = None, *, signed: bool = False
    ) -> tuple[Floats, Unit | None]:
        """The values, NaN for an empty cell, and their unit: the heading's or the cells' own."""
        values = self._plain(column) if column.values is None else column.values
        if values is None:
            values, unit = self._written(column, unit)
        blank = np.isnan(values)
        check_range(values, lambda row: self._sheet.place(row, column), signed=signed, blank=blank)
        return values, unit

    def complete(self, column: Column, unit: Unit | None = None) -> Floats:
        """A tool's column, which has no empty cell, converted from the tool's ``unit``."""
        values, unit = self.read(column, unit)
        if len(missing := np.flatnonzero(np.isnan(values))):
            raise not_a_measurement(self._sheet.place(int(missing[0]), column), "")
        return unit.convert(values) if unit else values

    def _place(self, column: Column, cell: str) -> str:
        return self._sheet.place(column.first(cell), column)

    def _plain(self, column: Column) -> Floats | None:
        """The quick way, for numbers as programs write them."""
        try:
            values = np.fromiter((float(cell or "nan") for cell in column.distinct), np.float64)
        except ValueError:
            return None
        if np.isnan(values).sum() > ("" in column.distinct):
            return None
        dotted = next((cell for cell in column.distinct if "." in cell), None)
        return values[column.codes] if not dotted or self._mark(column, dotted) == "." else None

    def _written(self, column: Column, heading: Unit | None) -> tuple[Floats, Unit | None]:
        read = {cell: self._cell(column, cell) for cell in column.distinct if cell}
        values = {cell: value for cell, (value, _) in read.items()}
        if written := next((unit for _, unit in read.values() if unit), None):
            base = (heading or written).base
            for cell, (value, own) in read.items():
                if (unit := own or heading) is None or unit.base != base:
                    raise InputError(
                        f"{self._place(column, cell)}: the unit of {excerpt(cell)} is missing, "
                        "or does not fit the rest of the column. Give it one that does."
                    )
                values[cell] = unit.convert(value)
            heading = Unit(base)
        return column.mapped(lambda cell: values.get(cell, np.nan), np.float64), heading

    def _cell(self, column: Column, cell: str) -> tuple[float, Unit | None]:
        if (parts := _split(cell)) is None:
            if (seconds := _duration(cell)) is None:
                raise not_a_measurement(self._place(column, cell), cell)
            return seconds, Unit(SECONDS)
        digits, unit = parts
        mark = self._mark(column, cell) if "." in digits or "," in digits else "."
        if not _WITH_MARK[mark].fullmatch(digits):
            raise InputError(
                f"{self._place(column, cell)}: {excerpt(cell)} does not fit the decimal "
                f"mark {mark!r} of the other numbers. Write them all one way."
            )
        return float(digits.translate(_TO_PLAIN[mark])), unit

    def _mark(self, column: Column, cell: str) -> str:
        """The decimal mark. The cell is the one to blame if nothing in the sheet settles it."""
        if column not in self._marks:
            self._marks[column] = self._decimal or _mark_shown_by(column.distinct)
        if mark := self._marks[column] or self._mark_of_the_sheet:
            return mark
        delimiter = self._sheet.delimiter
        usual = "," if delimiter == ";" else "."
        # Beside 971, `1.451` is likelier to be in the thousands, unless commas part the cells.
        has_hundreds = any(len(each) == 3 and each.isdecimal() for each in column.sample)
        if usual in cell and (delimiter == "," or not has_hundreds):
            return usual
        raise UsageError(
            f"{self._place(column, cell)}: {excerpt(cell)} is ambiguous, as its mark could "
            f"separate decimals or thousands. Name the decimal mark: {option('decimal', '.')} "
            f"or {option('decimal', ',')}"
        )

    @cached_property
    def _mark_of_the_sheet(self) -> str | None:
        """A version such as 3.1 keeps its point in any locale, and so shows nothing."""
        columns = self._sheet.columns
        marks = {_mark_shown_by(filterfalse(VERSION.fullmatch, c.sample)) for c in columns}
        likelier = ".," if self._sheet.delimiter == "," else ",."
        return next((mark for mark in likelier if mark in marks), None)
