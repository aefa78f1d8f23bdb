"""Numbers as people write them: decimal commas, grouped thousands, units in the cells."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import filterfalse

import numpy as np

from rbstats.errors import InputError, UsageError
from rbstats.formats.fields import check_range, not_a_measurement
from rbstats.formats.table.cells import Column, Sheet
from rbstats.model.units import Floats, Unit, parse_unit
from rbstats.phrases import excerpt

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


def _split(cell: str) -> tuple[str, Unit | None] | None:
    """A cell's digits and unit; None if it is not a number."""
    match = _CELL.fullmatch(cell) if len(cell) < 80 else None
    if match is None or not any(valid.fullmatch(match[1]) for valid in _WITH_MARK.values()):
        return None
    unit = parse_unit(match[2]) if match[2] else None
    return None if match[2] and unit is None else (match[1], unit)


def looks_numeric(cell: str) -> bool:
    return _split(cell) is not None


class Numbers:
    """Reads a sheet's columns, with one decimal mark for the whole sheet."""

    def __init__(self, sheet: Sheet, decimal: str | None = None) -> None:
        self._sheet, self._decimal = sheet, decimal

    def read(
        self, column: Column, unit: Unit | None = None, *, signed: bool = False
    ) -> tuple[Floats, Unit | None]:
        """The values, NaN for an empty cell, and their unit: the heading's or the cells' own."""
        values = self._plain(column)
        blank: object = False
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

    def _plain(self, column: Column) -> Floats | None:
        """The quick way, for numbers as programs write them."""
        try:
            values = np.fromiter(map(float, column.cells), np.float64, len(column.cells))
        except ValueError:
            return None
        dotted = next((row for row, cell in enumerate(column.cells) if "." in cell), None)
        return values if dotted is None or self._mark(column, dotted) == "." else None

    def _written(self, column: Column, unit: Unit | None) -> tuple[Floats, Unit | None]:
        values = np.full(len(column.cells), np.nan)
        units: list[Unit | None] = [None] * len(values)
        for row, cell in enumerate(column.cells):
            if not cell:
                continue
            if (parts := _split(cell)) is None:
                raise not_a_measurement(self._sheet.place(row, column), cell)
            digits, units[row] = parts
            mark = self._mark(column, row) if "." in digits or "," in digits else "."
            if not _WITH_MARK[mark].fullmatch(digits):
                raise InputError(
                    f"{self._sheet.place(row, column)}: {excerpt(cell)} does not fit the decimal "
                    f"mark {mark!r} of the other numbers. Write them all one way."
                )
            values[row] = float(digits.translate(_TO_PLAIN[mark]))
        return self._in_one_unit(column, values, units, unit) if any(units) else (values, unit)

    def _in_one_unit(
        self, column: Column, values: Floats, units: list[Unit | None], heading: Unit | None
    ) -> tuple[Floats, Unit]:
        base = (heading or next(unit for unit in units if unit)).base
        for row, own in enumerate(units):
            unit = own or heading
            if unit is not None and unit.base == base:
                values[row] = unit.convert(float(values[row]))
            elif column.cells[row]:
                raise InputError(
                    f"{self._sheet.place(row, column)}: the unit of {excerpt(column.cells[row])} "
                    "is missing, or does not fit the rest of the column. Give it one that does."
                )
        return values, Unit(base)

    def _mark(self, column: Column, row: int) -> str:
        """The decimal mark. The cell is the one to blame if nothing in the sheet settles it."""
        if mark := self._decimal or self._evident_mark:
            return mark
        cell, usual = column.cells[row], "," if self._sheet.delimiter == ";" else "."
        if usual in cell:
            return usual
        raise UsageError(
            f"{self._sheet.place(row, column)}: {excerpt(cell)} is ambiguous, as its mark could "
            "separate decimals or thousands. Name the decimal mark: --decimal . or --decimal ,"
        )

    @cached_property
    def _evident_mark(self) -> str | None:
        """The mark that the first unambiguous number of each column uses, if they agree.

        A version such as 3.1 keeps its point in any locale, so a decimal comma outweighs it
        unless commas also separate the cells.
        """
        marks = {mark for column in self._sheet.columns if (mark := _first_evidence(column))}
        if len(marks) == 2:
            return "." if self._sheet.delimiter == "," else ","
        return marks.pop() if marks else None


def _first_evidence(column: Column) -> str | None:
    for cell in filterfalse(str.isdecimal, filter(None, column.cells)):
        if (parts := _split(cell)) is None:
            return None
        marks = [mark for mark, valid in _WITH_MARK.items() if valid.fullmatch(parts[0])]
        if len(marks) == 1:
            return marks[0]
    return None
